import { type ReactNode, useEffect, useState } from "react";
import { Icon } from "./icon.tsx";

const SHOWN_MS = 4000;
const messages = new EventTarget();

/** Tells the user that what they asked for has been done. */
export function announce(text: string): void {
  messages.dispatchEvent(new CustomEvent("message", { detail: text }));
}

export function Toast(): ReactNode {
  const [text, setText] = useState<string>();
  useEffect(() => {
    let timer: number | undefined;
    const show = (event: Event): void => {
      setText((event as CustomEvent<string>).detail);
      clearTimeout(timer);
      timer = window.setTimeout(() => setText(undefined), SHOWN_MS);
    };
    messages.addEventListener("message", show);
    return () => messages.removeEventListener("message", show);
  }, []);
  return (
    <div className="toast" role="status">
      {text && (
        <div className="notice tone-good">
          <Icon name="check" />
          <div>{text}</div>
        </div>
      )}
    </div>
  );
}
