import { crc32, deflateSync } from "node:zlib";

type Colour = readonly [red: number, green: number, blue: number];

/** Characters of 3 by 5 dots. Each digit is one row, with its bits as the dots. */
const FONT: Record<string, string> = {
  ...{ 0: "75557", 1: "26227", 2: "71747", 3: "71317", 4: "55711", 5: "74717", 6: "74757", 7: "71122", 8: "75757" },
  ...{ 9: "75717", A: "25755", B: "65656", D: "65556", E: "74647", F: "74644", I: "72227", K: "55655", L: "44447" },
  ...{ M: "57755", N: "65555", O: "25552", R: "65655", S: "34216", T: "72222", U: "55557", V: "55552", "%": "51245" },
};

/** Just enough drawing to give the sample flow screenshots on a machine that has no browser. */
export class Picture {
  readonly #width: number;
  readonly #height: number;
  /** As PNG has them: each row is a filter byte of 0, then its pixels. */
  readonly #rows: Buffer;

  constructor(width: number, height: number) {
    this.#width = width;
    this.#height = height;
    this.#rows = Buffer.alloc((1 + 3 * width) * height);
  }

  box(x: number, y: number, width: number, height: number, colour: Colour): void {
    for (let row = y; row < y + height; row++) {
      const start = row * (1 + 3 * this.#width) + 1 + 3 * x;
      this.#rows.fill(Buffer.from(colour), start, start + 3 * width);
    }
  }

  text(x: number, y: number, dot: number, text: string, colour: Colour): void {
    for (const [place, character] of [...text].entries()) {
      for (const [row, bits] of [...(FONT[character] ?? "")].entries()) {
        const columns = [0, 1, 2].filter((column) => Number(bits) & (4 >> column));
        for (const column of columns) this.box(x + (4 * place + column) * dot, y + row * dot, dot, dot, colour);
      }
    }
  }

  png(): Buffer {
    const eightBitRgb = Buffer.from([8, 2, 0, 0, 0]);
    return Buffer.concat([
      Buffer.from("89504e470d0a1a0a", "hex"),
      chunk("IHDR", Buffer.concat([uint32(this.#width), uint32(this.#height), eightBitRgb])),
      chunk("IDAT", deflateSync(this.#rows)),
      chunk("IEND", Buffer.alloc(0)),
    ]);
  }
}

function chunk(type: string, data: Buffer): Buffer {
  const body = Buffer.concat([Buffer.from(type), data]);
  return Buffer.concat([uint32(data.length), body, uint32(crc32(body))]);
}

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}
