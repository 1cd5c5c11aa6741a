import { type ReactNode, useState } from "react";
import type { AgentEnvelope } from "../../../src/log/agent/events.ts";
import { isJsonObject, type Json } from "../../../src/log/json/value.ts";
import { stringifyExact } from "../../../src/log/json/write.ts";
import { CopyButton } from "../parts/copy.tsx";
import { Dialog } from "../parts/dialog.tsx";
import { Facts, ValueSection } from "../parts/section.tsx";
import { recordedPrompt } from "./prompt.ts";

interface Props {
  log: AgentEnvelope[];
  position: number;
}

export function PromptButton({ log, position }: Props): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const event = log[position]?.event;
  if (event?.kind !== "ModelCallRequested") return null;
  return (
    <>
      <button type="button" className="button small" onClick={() => setOpen(true)}>
        Prompt
      </button>
      {isOpen && (
        <Dialog title={`The prompt of event ${position}, as sent`} wide onClose={() => setOpen(false)}>
          <Prompt prompt={recordedPrompt(log, position)} hash={event.payload.request_hash} />
        </Dialog>
      )}
    </>
  );
}

function Prompt({ prompt, hash }: { prompt: Json | undefined; hash: string }): ReactNode {
  const { messages, ...settings } = isJsonObject(prompt) ? prompt : {};
  const copy = prompt !== undefined && (
    <CopyButton label="Copy the whole request" text={() => stringifyExact(prompt)} />
  );
  return (
    <>
      <Facts
        facts={{
          Request: (
            <>
              <span className="mono">{hash}</span>
              {copy}
            </>
          ),
        }}
        inline
      />
      {prompt === undefined && (
        <p>
          Only the hash of this prompt was recorded, since prompts can hold personal data. To keep them, set{" "}
          <code>recordPrompts: true</code> on the agent, or <code>record_prompts = true</code> in its file.
        </p>
      )}
      {(Array.isArray(messages) ? messages : []).map((message, index) => (
        <ValueSection
          // biome-ignore lint/suspicious/noArrayIndexKey: the messages of a logged prompt never move
          key={index}
          title={`${index + 1}. ${isJsonObject(message) ? message.role : ""}`}
          value={plainest(message)}
        />
      ))}
      <ValueSection title="Settings and tools" value={prompt === undefined ? undefined : settings} />
    </>
  );
}

/** A message that holds nothing but text is shown as that text. Any other is shown whole. */
function plainest(message: Json): Json | undefined {
  if (!isJsonObject(message) || Object.keys(message).length > 2) return message;
  const { content } = message;
  const [part] = Array.isArray(content) && content.length === 1 ? content : [];
  return isJsonObject(part) && part.type === "text" && Object.keys(part).length === 2 ? part.text : content;
}
