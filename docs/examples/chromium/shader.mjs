// A shader's text under the contract in docs/kernels.md: the cases that it supports, and the code to compile for each.
//
// A "variant" has one value for each key of CONTRACT. The shader is compiled once for each variant.
import { readFileSync } from "node:fs";

// GS_MODE and GS_PADDING are positions in these lists.
const CONTRACT = {
  rank: ["4", "5", "3", "6"],
  dtype: ["float32", "float16"],
  grid_dtype: ["float32", "float16"],
  mode: ["linear", "nearest", "cubic"],
  padding_mode: ["zeros", "border", "reflection"],
  align_corners: ["0", "1"],
};
const WGSL_TYPES = { float32: "f32", float16: "f16" };

export function variantOf({ inputs: [x, grid], attrs }) {
  return { ...attrs, rank: x.shape.length, dtype: x.dtype, grid_dtype: grid.dtype };
}

export function needsF16(variant) {
  return variant.dtype === "float16" || variant.grid_dtype === "float16";
}

export class Shader {
  #path;
  #text;
  #withoutComments;
  #supports = { ...CONTRACT };

  constructor(path) {
    this.#path = path;
    this.#text = readText(path);
    this.#withoutComments = this.#text.replace(/\/\/[^\n]*|\/\*.*?\*\//gs, " ");
    // A shader that does not use the type aliases declares f32 buffers, and would misread any other type.
    if (!this.#uses("GsX")) this.#supports.dtype = ["float32"];
    if (!this.#uses("GsGrid")) this.#supports.grid_dtype = ["float32"];
    for (const [index, line] of this.#text.split("\n").entries()) {
      const directive = line.match(/^\s*\/\/\s*gscheck:(.*)/);
      if (directive) Object.assign(this.#supports, parseDirective(directive[1], `${path}:${index + 1}`));
    }
  }

  get firstVariant() {
    return Object.fromEntries(Object.entries(this.#supports).map(([key, values]) => [key, values[0]]));
  }

  /** The reason to decline this variant, or null. */
  whyUnsupported(variant) {
    for (const [key, values] of Object.entries(this.#supports)) {
      if (!values.includes(String(variant[key]))) return `takes ${key} ${values.join(" or ")}, got ${variant[key]}`;
    }
    return null;
  }

  /** The number of invocations in one workgroup of `main`. */
  workgroupSize() {
    const attribute = /@workgroup_size\s*\(\s*(\w+)(?:\s*,\s*1[iu]?)*[\s,]*\)(?:\s*@\w+)*\s*fn\s+main\b/;
    const argument = this.#withoutComments.match(attribute)?.[1] ?? "";
    const constant = this.#withoutComments.match(new RegExp(`\\b(?:const|override)\\s+${argument}\\b[^=;]*=([^;]*);`));
    const literal = (constant?.[1] ?? argument).match(/^\s*(\d+)[iu]?\s*$/);
    if (!argument || !literal) {
      throw new Error(`${this.#path}: main needs @workgroup_size(N), where N is a number or a const that is one`);
    }
    return Number(literal[1]);
  }

  /** The code to compile. No line is added before the text, so the compiler's line numbers are those of the file. */
  codeFor(variant) {
    const declarations = {
      GsX: `alias GsX = ${WGSL_TYPES[variant.dtype]};`,
      GsGrid: `alias GsGrid = ${WGSL_TYPES[variant.grid_dtype]};`,
      GS_AXES: `const GS_AXES = ${variant.rank - 2}u;`,
      GS_MODE: `const GS_MODE = ${CONTRACT.mode.indexOf(variant.mode)}u;`,
      GS_PADDING: `const GS_PADDING = ${CONTRACT.padding_mode.indexOf(variant.padding_mode)}u;`,
      GS_ALIGN_CORNERS: `const GS_ALIGN_CORNERS = ${variant.align_corners}u;`,
    };
    const used = Object.keys(declarations).filter((name) => this.#uses(name));
    const enable = needsF16(variant) ? "enable f16; " : "";
    return [enable + this.#text, ...used.map((name) => declarations[name])].join("\n");
  }

  /** A compiler's error with the file's name and, if the error is in the file's own text, that line. */
  formatError({ message, line, column }) {
    const source = this.#text.split("\n")[line - 1];
    if (source === undefined) return `${this.#path}: ${message}`;
    return `${this.#path}:${line}:${column}: ${message}\n${String(line).padStart(4)} | ${source.trimEnd()}`;
  }

  #uses(name) {
    return new RegExp(`\\b${name}\\b`).test(this.#withoutComments);
  }
}

function readText(path) {
  try {
    return new TextDecoder().decode(readFileSync(path)); // This drops a byte order mark, which WGSL forbids.
  } catch ({ code }) {
    throw new Error(`cannot read ${path} (${code})`);
  }
}

/** Read the text after `// gscheck:`, such as "rank=4,5 mode=linear". */
function parseDirective(directive, location) {
  const supports = {};
  for (const assignment of directive.replace(/\s*([=,])\s*/g, "$1").match(/\S+/g) ?? []) {
    const [key, listed = ""] = assignment.split("=");
    if (!Object.hasOwn(CONTRACT, key)) throw new Error(`${location}: unknown key "${key}"`);
    supports[key] = listed.split(",");
    const unknown = supports[key].find((value) => !CONTRACT[key].includes(value));
    if (unknown !== undefined) throw new Error(`${location}: unknown ${key} "${unknown}"`);
  }
  return supports;
}
