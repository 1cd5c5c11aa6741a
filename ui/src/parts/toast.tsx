import { type ReactNode, useEffect, useState } from "react";
import { Icon } from "./icon.tsx";

type Message = { text: string; tone: "good" | "bad" };

const SHOWN_MS = { good: 4000, bad: 12_000 };
const messages = new EventTarget();

export function announce(text: string, tone: Message["tone"]): void {
  messages.dispatchEvent(new CustomEvent("message", { detail: { text, tone } }));
}

export function Toast(): ReactNode {
  const [message, setMessage] = useState<Message>();
  useEffect(() => {
    const show = (event: Event): void => setMessage((event as CustomEvent<Message>).detail);
    messages.addEventListener("message", show);
    const timer = message && setTimeout(() => setMessage(undefined), SHOWN_MS[message.tone]);
    return () => {
      messages.removeEventListener("message", show);
      clearTimeout(timer);
    };
  }, [message]);
  return (
    <div className="toast" role="status">
      {message && (
        <div className={`notice tone-${message.tone}`}>
          <Icon name={message.tone === "good" ? "check" : "alert"} />
          <div>{message.text}</div>
        </div>
      )}
    </div>
  );
}
