import type { ReactNode } from "react";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5Z";

/** Strokes on a 16 by 16 grid. */
const PATHS = {
  agent: "M8 2l1.5 4.5L14 8l-4.5 1.5L8 14 6.5 9.5 2 8l4.5-1.5Z",
  alert: "M8 2.25 14.25 13.25H1.75ZM8 6.5v3M8 11.4v.1",
  branch: "M2 8h3.5L9 4h5M5.5 8 9 12h5M12 2l2 2-2 2M12 10l2 2-2 2",
  budget: "M2.5 12.5a6.25 6.25 0 1 1 11 0M8 9.5l2.75-3.25",
  check: "m3 8.5 3.25 3.25L13 4.75",
  child: "M3.5 2.5v5a2.5 2.5 0 0 0 2.5 2.5h7M10 7l3 3-3 3",
  clock: `${RING}M8 4.75V8l2.25 1.5`,
  copy: "M5.75 5.75h7.5v7.5h-7.5ZM10.25 3.25v-.5h-7.5v7.5h.5",
  cross: "m4 4 8 8M12 4l-8 8",
  dash: "M4 8h8",
  dot: "M8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3Z",
  eye: "M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8ZM8 6.25a1.75 1.75 0 1 0 0 3.5 1.75 1.75 0 0 0 0-3.5Z",
  flow: "m2 4 1.25 1.25L5.5 3M8 4.25h6M2 11l1.25 1.25L5.5 10M8 11.25h6",
  fold: "M13 6.5A5.25 5.25 0 0 0 3.5 5M3 9.5A5.25 5.25 0 0 0 12.5 11M3.25 2v3.25H6.5M12.75 14v-3.25H9.5",
  fork: "M4 2v3a3 3 0 0 0 3 3h2a3 3 0 0 0 3-3V2M8 8v6",
  graph: "M6 1.75h4v3.5H6ZM1.75 10.75h4v3.5h-4ZM10.25 10.75h4v3.5h-4ZM8 5.25V8M3.75 10.75V8h8.5v2.75",
  inbox: "M2 9l1.75-6h8.5L14 9v4H2ZM2 9h3.5l1 1.75h3l1-1.75H14",
  keyboard: "M1.75 4h12.5v8H1.75ZM4.5 6.75h.1M8 6.75h.1M11.5 6.75h.1M5.5 9.5h5",
  left: "M10 3.5 5.5 8l4.5 4.5",
  list: "M2.5 4h11M2.5 8h11M2.5 12h11",
  map: "m8 2 6 3-6 3-6-3ZM2 8.25l6 3 6-3M2 11.25l6 3 6-3",
  moon: "M13.5 9.75A5.75 5.75 0 0 1 6.25 2.5a5.75 5.75 0 1 0 7.25 7.25Z",
  person: "M8 2.25a2.75 2.75 0 1 0 0 5.5 2.75 2.75 0 0 0 0-5.5ZM2.75 14a5.25 4 0 0 1 10.5 0",
  play: "M5 3v10l8-5Z",
  question: "M5.5 5.75a2.5 2.5 0 1 1 3.75 2.15C8.5 8.35 8 8.9 8 9.75M8 12.4v.1",
  right: "M6 3.5 10.5 8 6 12.5",
  signal: "M9 1.75 3.5 9H8l-1 5.25L12.5 7H8Z",
  spinner: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  stop: `${RING}M3.6 3.6l8.8 8.8`,
  sun: "M8 5.25a2.75 2.75 0 1 0 0 5.5 2.75 2.75 0 0 0 0-5.5ZM8 1.25v1.25M8 13.5v1.25M1.25 8H2.5M13.5 8h1.25M3.2 3.2l.9.9M11.9 11.9l.9.9M3.2 12.8l.9-.9M11.9 4.1l.9-.9",
  tool: "M2 2.75h12v10.5H2ZM4.75 6l2 2-2 2M8.5 10.25h2.75",
  workflow: "M5.5 4 1.75 8l3.75 4M10.5 4l3.75 4-3.75 4",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): ReactNode {
  return (
    <svg className={name === "spinner" ? "icon spin" : "icon"} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
