/** Text that is already HTML or XML. */
export type Markup = { readonly markup: string };

type Fill = Markup | string | number | false | undefined | readonly Fill[];

/** A template in which everything filled in is escaped, unless it is itself markup. */
export function markup(parts: TemplateStringsArray, ...fills: Fill[]): Markup {
  return { markup: parts.reduce((text, part, index) => text + render(fills[index - 1]) + part) };
}

function render(fill: Fill): string {
  if (fill === undefined || fill === false) return "";
  if (typeof fill === "object") return "markup" in fill ? fill.markup : fill.map(render).join("");
  // XML 1.0 has no way to write most control characters or a lone surrogate.
  const legal = String(fill)
    .toWellFormed()
    .replace(/[^\P{Cc}\t\n\r]|[\ufffe\uffff]/gu, "\ufffd");
  return legal.replace(/[&<>"'\r]/g, (character) => `&#${character.charCodeAt(0)};`);
}
