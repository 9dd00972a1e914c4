// An exec harness for onnxruntime-web on WebAssembly, under Node.
//
//   npm install && gscheck run -b 'exec:node harness.js'
import { readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import * as ort from "onnxruntime-web";

const ARRAYS = {
  float16: Uint16Array, float32: Float32Array, float64: Float64Array, bool: Uint8Array,
  int8: Int8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array,
  uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array,
};
// Only the text of an error tells an unsupported case from a real failure.
const LIMITATION = /Could not find an implementation|only support|tensor is supported|must be non-empty/i;
const LOG_FATAL_ONLY = 4;
const sessions = new Map();

console.log = console.error; // Only replies may go to stdout.
ort.env.wasm.numThreads = 1;
ort.env.logLevel = "fatal";

async function run({ model, reuseSession, inputs, outputs }) {
  const feeds = {};
  for (const { name, dtype, shape, path } of inputs.filter(Boolean)) {
    if (!ARRAYS[dtype]) return { status: "unsupported", message: `JavaScript has no array of ${dtype}` };
    const bytes = new Uint8Array(readFileSync(path)); // This copies, because Node's Buffers can share their memory.
    feeds[name] = new ort.Tensor(dtype, new ARRAYS[dtype](bytes.buffer), shape);
  }
  let session = sessions.get(model);
  session ??= await ort.InferenceSession.create(readFileSync(model), { logSeverityLevel: LOG_FATAL_ONLY });
  if (reuseSession) sessions.set(model, session);
  try {
    const results = await session.run(feeds);
    const tensors = session.outputNames.map((name) => results[name]);
    tensors.forEach(({ data }, i) => writeFileSync(outputs[i].path, data));
    return { status: "ok", outputs: tensors.map(({ type, dims }) => ({ dtype: type, shape: dims })) };
  } finally {
    if (!reuseSession) await session.release();
  }
}

async function replyTo(request) {
  if (request.type === "hello") {
    const version = ort.env.versions.web;
    return { type: "hello", protocol: 1, name: "onnxruntime-web", version, device: "wasm", graphs: true };
  }
  try {
    return { type: "result", id: request.id, ...(await run(request)) };
  } catch (error) {
    const status = LIMITATION.test(error) ? "unsupported" : "error";
    return { type: "result", id: request.id, status, message: String(error) };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const reply = await replyTo(JSON.parse(line));
  process.stdout.write(JSON.stringify(reply) + "\n");
}
