import { type KeyboardEvent, type ReactNode, useId, useLayoutEffect, useRef, useState } from "react";
import { useShortcuts } from "../shortcuts.ts";

const ROW_PX = 36;
const SPARE_ROWS = 8;
const INDENT_PX = 22;
const DEEPEST_INDENT = 10;

interface Props {
  label: string;
  length: number;
  selected: number | undefined;
  onSelect(index: number): void;
  /** Keeps the last row in view as rows are added, until the reader scrolls away. */
  follows?: boolean;
  children(index: number): ReactNode;
}

/** A list to pick one row from. Only the rows in view exist, so its length costs nothing. */
export function LongList({ label, length, selected, onSelect, follows = false, children }: Props): ReactNode {
  const id = useId();
  const ref = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  const [top, setTop] = useState(0);

  useLayoutEffect(() => {
    const list = ref.current;
    if (!list || selected === undefined) return;
    const lowest = (selected + 1) * ROW_PX - list.clientHeight;
    list.scrollTop = Math.min(selected * ROW_PX, Math.max(lowest, list.scrollTop));
    setTop(list.scrollTop);
  }, [selected]);

  useLayoutEffect(() => {
    if (follows && isAtEnd.current) ref.current?.scrollTo({ top: length * ROW_PX });
  }, [follows, length]);

  const select = (index: number): void => onSelect(Math.max(0, Math.min(length - 1, index)));
  const from = selected ?? -1;
  useShortcuts({ j: () => select(from + 1), k: () => select(from - 1) });
  const onKeyDown = (event: KeyboardEvent): void => {
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: 15, PageUp: -15, Home: -length, End: length };
    const step = steps[event.key as keyof typeof steps];
    if (step === undefined) return;
    event.preventDefault();
    select(from + step);
  };

  const first = Math.max(0, Math.min(Math.floor(top / ROW_PX), length) - SPARE_ROWS);
  const end = Math.min(length, first + Math.ceil(Math.max(screen.height, innerHeight) / ROW_PX) + 2 * SPARE_ROWS);
  return (
    <div
      ref={ref}
      className="long-list"
      role="listbox"
      aria-label={label}
      aria-activedescendant={from >= first && from < end ? `${id}-${from}` : undefined}
      tabIndex={0}
      onKeyDown={onKeyDown}
      onScroll={({ currentTarget: list }) => {
        isAtEnd.current = list.scrollHeight - list.scrollTop - list.clientHeight < ROW_PX;
        setTop(list.scrollTop);
      }}
    >
      <div style={{ height: length * ROW_PX, paddingTop: first * ROW_PX }}>
        {Array.from({ length: end - first }, (_, offset) => first + offset).map((index) => (
          // biome-ignore lint/a11y/useFocusableInteractive lint/a11y/useKeyWithClickEvents: the list has the focus and the keys
          <div
            key={index}
            id={`${id}-${index}`}
            role="option"
            aria-selected={index === selected}
            aria-posinset={index + 1}
            aria-setsize={length}
            style={{ height: ROW_PX }}
            onClick={() => onSelect(index)}
          >
            {children(index)}
          </div>
        ))}
      </div>
    </div>
  );
}

/** Sets a row in under those that it is inside, with a guide line for each. */
export function Indent({ depth }: { depth: number }): ReactNode {
  return <span className="indent" style={{ width: Math.min(depth, DEEPEST_INDENT) * INDENT_PX }} />;
}
