// The download of the matching rows.

/** Quote a cell. Text that a spreadsheet would run as a formula gets a leading apostrophe. */
function formatCsvCell(value) {
  let text = String(value ?? "");
  if (/^\s*[=+\-@]|^[\t\r]/.test(text) && !/^-\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text)) text = `'${text}`;
  // A spreadsheet whose separator is a semicolon or a tab would start a cell after one.
  text = text.replace(/([;\t\r\n]\s*)([=+@]|-(?![\d.]))/g, "$1'$2");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Return [name, getValue] pairs. A spreadsheet reads 1/1 and 3/10 as dates, so no cell is just that. */
function listCsvColumns() {
  const resultColumns = (columns) => Object.entries(columns).map(([name, key]) => [name, (call) => call.result[key]]);
  const sampleColumns = listShownSamples().flatMap((sampleIndex) => Object.entries({
    genotype: (call) => joinNonEmpty([getGenotype(call, sampleIndex).label, formatCarriedChanges(call, sampleIndex)]),
    depth: (call) => getReadSupport(call, sampleIndex).depth,
    allele_fraction: (call) => getReadSupport(call, sampleIndex).fraction,
  }).map(([name, getCell]) => [`${data.sampleNames[sampleIndex]} ${name}`, getCell]));
  const formatCarriers = (call) =>
    countCarriers(call) > MAX_CARRIERS_IN_DETAIL ? "" : listCarriers(call).map((index) => formatSample(call, index)).join("; ");
  return [
    ...resultColumns({ gene: "gene", protein_change: "change", hgvsc: "hgvsc", refseq: "refseq", transcript: "transcript" }),
    ["exon", ({ result }) => result.exon.replace("/", " of ")],
    ["assembly", () => data.provenance.assembly],
    ["chrom", (call) => call.contig],
    ["pos", (call) => call.position],
    ...["id", "ref", "alt", "filter"].map((name) => [name, (call) => call[name]]),
    ["score", ({ result }) => result.score?.toFixed(4)],
    ...resultColumns({ class: "verdict", acmg: "level", top: "top" }),
    ["flags", ({ result }) => result.flags.join("&")],
    ["note", ({ result }) => getNote(result)],
    ["known", ({ result }) => getKnownVariants(result).map(({ relation, source, id }) => `${relation}:${source}:${id}`).join("&")],
    ...(data.candidates.length ? [["inheritance", formatCandidates]] : []),
    ...(isCohort ? [["carrier_count", countCarriers], ["carriers", formatCarriers]] : []),
    ...sampleColumns,
    ...infoColumns.map(({ key, values }) => [key, (call) => values[call.index]]),
  ];
}

function downloadCsv(matchingCalls) {
  const columns = listCsvColumns();
  const formatLine = (cells) => `${cells.map(formatCsvCell).join(",")}\r\n`;
  const lines = matchingCalls.map((call) => formatLine(columns.map(([, getCell]) => getCell(call))));
  // The byte order mark makes Excel read UTF-8.
  const blob = new Blob(["\ufeff", formatLine(columns.map(([name]) => name)), lines.join("")], { type: "text/csv" });
  const download = `${data.sourceName.replace(/\.(vcf|bcf)(\.b?gz)?$/, "")}.csv`;
  const link = createElement("a", { href: URL.createObjectURL(blob), download });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
