// Mistakes that no schema shows, and that would otherwise come out only half way through a run, or never.
import { describeError } from "../../log/errors.ts";
import type { JsonObject } from "../../log/json/value.ts";
import type { BoundAttempt, ExprMap, Selector } from "../ir.ts";
import { cssMatcher } from "../verify/css.ts";
import { type Place, within } from "./diagnostics.ts";
import type { Unit } from "./unit.ts";

const ARIA_ROLES = `alert alertdialog application article banner blockquote button caption cell checkbox code
  columnheader combobox complementary contentinfo definition deletion dialog document emphasis feed figure form grid
  gridcell group heading img insertion link list listbox listitem log main mark marquee math menu menubar menuitem
  menuitemcheckbox menuitemradio meter navigation note option paragraph progressbar radio radiogroup region row
  rowgroup rowheader scrollbar search searchbox separator slider spinbutton status strong subscript superscript switch
  tab table tablist tabpanel term textbox time timer toolbar tooltip tree treegrid treeitem`.split(/\s+/);

/** A selector that can match nothing makes `absent` pass on any page. */
export function warnOfDeadSelector({ targets, diagnostics }: Unit, { role, css }: Selector, place: Place): void {
  if (targets.screen?.platform !== "web") return;
  if (role !== undefined && !ARIA_ROLES.includes(role)) {
    diagnostics.add("selector", within(place, "role"), `"${role}" is not an ARIA role, so it may never match.`, {
      severity: "warning",
      unknown: [role, ARIA_ROLES],
    });
  }
  try {
    if (css !== undefined) cssMatcher([], css);
  } catch (error) {
    const message = `This css cannot be judged: ${describeError(error)}.`;
    diagnostics.add("selector", within(place, "css"), message, { severity: "warning" });
  }
}

/** What depends on an expression is left to the provider, which checks again before it sends. */
export function refuseMutation(unit: Unit, { actionName, args }: BoundAttempt, place: Place, hint: string): void {
  try {
    if (!unit.targets.offering(actionName)?.mutates?.(actionName, writtenOut(args))) return;
  } catch {
    return;
  }
  unit.diagnostics.add("effect", place, `This call of ${actionName} can change things, so it is not readonly.`, {
    hint,
  });
}

/** Reading an argument that is not known yet throws. */
function writtenOut(args: ExprMap): JsonObject {
  const known = {};
  for (const [name, expr] of Object.entries(args)) {
    const get = (): unknown => {
      if ("lit" in expr) return expr.lit;
      throw new Error(`${name} is not known yet`);
    };
    Object.defineProperty(known, name, { enumerable: true, get });
  }
  return known;
}
