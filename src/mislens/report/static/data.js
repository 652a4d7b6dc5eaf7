// The embedded data, converted from columns to one object per call and per result.
// A result is a protein change with its score. Result i is the headline of call i; later results
// are joint changes that only some samples carry.

const data = JSON.parse(getElement("data").textContent);

/** Decode the output of Python's `encode_integers`. */
function decodeIntegers({ type, base64 }) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new globalThis[type](bytes.buffer);
}

/** Return a function that calls `compute` once, on first use. */
function memoize(compute) {
  let value;
  return () => (value ??= compute());
}

function transposeColumns(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, index) => {
    const row = { index };
    for (const name of names) row[name] = columns[name][index];
    return row;
  });
}

/** Describe a change that has no HGVS name by its position and its possible residues, if any are known. */
function describeUnnamedChange({ position, aminoAcids }) {
  if (aminoAcids) return `${position} ${aminoAcids.replaceAll("&", " or ")}`.trim();
  return position && `codon ${position}`;
}

/** Add the subfields of a MISLENS entry to `entry`, with its `score` and its protein `change`. */
function parseEntry(text, entry = {}) {
  const values = text.split("|");
  data.entryFields.forEach((name, index) => { entry[name] = values[index] ?? ""; });
  entry.score = entry.scoreText ? Number(entry.scoreText) : null;
  entry.hgvsp = entry.hgvsp.replace("%3D", "=");
  entry.change = entry.hgvsp.slice(entry.hgvsp.indexOf(":") + 1) || describeUnnamedChange(entry);
  return entry;
}

const results = transposeColumns(data.results);
for (const result of results) {
  parseEntry(result.entry, result);
  result.flags = data.flagSets[result.flags];
  result.gene ||= data.symbolsWithoutEntry[result.index] ?? "";
}

const calls = transposeColumns(data.calls);
for (const call of calls) {
  // Filtering by a sample replaces `result` with the change that this sample carries.
  call.result = call.headline = results[call.index];
  call.candidates = [];
  call.otherEntries = call.otherEntries.map((text) => parseEntry(text));
}
for (const [mode, childIndex, origin, callIndexes] of data.candidates) {
  for (const callIndex of callIndexes) calls[callIndex].candidates.push({ mode, childIndex, origin });
}

const formatVariant = (call) => `${call.contig}:${call.position} ${call.ref}>${call.alt}`;
const describeFlag = (flag) => data.flagDescriptions[flag] ?? "";
const getNote = (result) => data.notes[result.note];

function formatCandidate({ mode, childIndex, origin }) {
  const childName = Object.keys(data.parentsByChild).length > 1 ? ` in ${data.sampleNames[childIndex]}` : "";
  return mode + childName + (origin ? ` (${origin})` : "");
}

/** Return the known pathogenic variants at a result's codon, the closest relation first. */
const getKnownVariants = (result) => data.knownVariants[result.index] ?? [];
const formatRelation = (relation) => relation.replace("_", " ");

/** An `--info` column is numeric if all its values are. A list of numbers counts as its maximum. */
const infoColumns = data.info.map(([key, values]) => {
  const numbers = values.map((value) => {
    const items = value.split(/[&,]/).filter((item) => item && item !== ".");
    return items.length ? Math.max(...items.map(Number)) : null;
  });
  return { key, values, numbers: numbers.some(Number.isNaN) ? null : numbers };
});
