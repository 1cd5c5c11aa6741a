// One file, so that Chromium starts once.
import { beforeAll, describe } from "vitest";
import { chromiumPath } from "../support/chromium.ts";
import { answering } from "./answering.ts";
import { launch } from "./browser.ts";
import { demo } from "./demo.ts";
import { following } from "./following.ts";
import { markup } from "./markup.ts";

describe.skipIf(!chromiumPath)("the inspector", () => {
  beforeAll(launch);
  describe("on `keelson demo --serve`", demo);
  describe("answering", answering);
  describe("following", following);
  describe("markup", markup);
});
