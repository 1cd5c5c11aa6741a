import { markup } from "./markup.ts";

export const STYLE = markup`
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --text: #1b2230; --soft: #586174; --line: #dfe3ea;
  --pass: #13703a; --fail: #b8202e; --unknown: #875700; --waiting: #1d56c4; --tone: var(--soft) }
@media (prefers-color-scheme: dark) { :root { --page: #10141b; --card: #181e28; --text: #e4e8ef; --soft: #a0aabb; --line: #2c3544;
  --pass: #5ed08b; --fail: #ff8d93; --unknown: #eebc54; --waiting: #8db4ff } }
.pass { --tone: var(--pass) }
.fail, .aborted { --tone: var(--fail) }
.unknown { --tone: var(--unknown) }
.waiting, .suspended, .running, .open { --tone: var(--waiting) }
* { box-sizing: border-box }
body { margin: 0; background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
main { max-width: 72rem; margin: 0 auto; padding: 2rem 1rem 4rem }
a { color: inherit }
code, pre, .name { font-family: ui-monospace, Menlo, Consolas, monospace; font-size: 13px }
pre { margin: 0; padding: .5rem .75rem; max-height: 20rem; overflow: auto; white-space: pre-wrap; background: var(--page); border-radius: 6px }
h1 { display: flex; gap: .75rem; align-items: center; margin: 0; font-size: 1.6rem }
h2 { margin: 2rem 0 .6rem; font-size: 1rem }
p { margin: .4rem 0 }
ul { margin: 0; padding: 0; list-style: none }
.card { background: var(--card); border: 1px solid var(--line); border-radius: 10px; overflow: hidden }
header.card { padding: 1.25rem 1.5rem; border-top: 4px solid var(--tone) }
.soft, dt, figcaption { color: var(--soft); font-size: 13px }
.badge { flex: none; display: inline-block; min-width: 5.6rem; padding: .1rem .5rem; border-radius: 999px; text-align: center; white-space: nowrap;
  font-size: 12px; font-weight: 600; color: var(--tone); background: color-mix(in srgb, var(--tone) 11%, var(--card)) }
h1 .badge { padding: .2rem .9rem; font-size: 1rem; text-transform: uppercase }
.tallies { display: flex; flex-wrap: wrap; gap: .25rem 1.25rem; margin-top: .9rem }
.tallies b { color: var(--tone); font-size: 1.15rem }
.bar { display: flex; gap: 2px; height: 6px; margin: .3rem 0 1rem; --tone: var(--line) }
.bar span { background: var(--tone); border-radius: 3px }
.tallies, .steps, .attention, dl { --tone: var(--soft) }
dl { display: grid; grid-template-columns: 6rem minmax(0, 1fr); gap: .45rem 1rem; margin: 0; align-content: start; align-items: baseline }
dd { margin: 0; font-size: 14px }
dd li + li { margin-top: .3rem }
.attention li, summary { display: flex; gap: .75rem; align-items: baseline; padding: .5rem 1rem }
.attention li + li, details + details { border-top: 1px solid var(--line) }
summary { cursor: pointer }
summary:hover { background: var(--page) }
summary::after { content: "›"; color: var(--soft) }
details[open] summary::after { rotate: 90deg }
summary .name { padding-left: calc(var(--depth) * 1.25rem); font-weight: 600 }
summary .soft:last-child { margin-left: auto; white-space: nowrap }
.detail { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)); gap: 1.5rem; padding: .5rem 1rem 1.25rem }
figure { margin: 0 0 .75rem }
img { display: block; max-width: 100%; border: 1px solid var(--line); border-radius: 6px; cursor: zoom-in }
img:focus { position: fixed; inset: 0; z-index: 1; margin: auto; max-width: 92vw; max-height: 88vh; box-shadow: 0 0 0 100vmax #000a; pointer-events: none }
.check { display: flex; gap: .6rem; align-items: baseline }
.attention li { flex-wrap: wrap }
.attention li > div { flex: 1 1 16rem }
.attention figure { flex: 0 1 22rem; align-self: start; margin: .25rem 0 }
.attention figcaption { display: none }
`;
