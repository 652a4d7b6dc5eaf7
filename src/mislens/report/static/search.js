// The search box: gene symbols, transcript and variant ids, chromosomes, positions and ranges.

const REGION_PATTERN = /^(?:CHR)?([^:]+)(?::(\d+)(?:(-)(\d*))?(?:[:>]([ACGTN]+)[:>]([ACGTN]+))?:?)?$/;
const stripVersion = (identifier) => identifier.replace(/\.\d+$/, "");

/** Map each uppercase name to its calls: every entry's gene, the headline's transcript, and ID. */
const getCallsByName = memoize(() => {
  const callsByName = new Map();
  for (const call of calls) {
    const { gene, transcript, refseq } = call.headline;
    const names = [gene, transcript, stripVersion(refseq), ...call.id.split(";"), ...call.otherEntries.map((entry) => entry.gene)];
    for (const name of names.map((text) => text.toUpperCase())) {
      if (name) callsByName.get(name)?.push(call) ?? callsByName.set(name, [call]);
    }
  }
  return callsByName;
});
const getGeneSymbols = memoize(() => new Set(data.geneSymbols.toUpperCase().split(" ")));

/** Map each uppercase contig name, without "chr", to the chromosome that calls are compared by. */
const getChromosomesByName = memoize(() => new Map([
  ...data.chromosomes.map((name) => [name, name]),
  ["M", "MT"],
  ...calls.map((call) => [call.contig.toUpperCase().replace(/^CHR/, ""), call.chromosome]),
]));

/** Split at commas, semicolons and spaces, except within 1:69,511 and 7:140753336 A>T. */
function splitSearchText(text) {
  return text
    .replace(/:[\d,]+(?:[-\u2013][\d,]+)?(?![\d,]*:\d)/g, (range) => range.replace(/,(?=\d{3})/g, "").replace("\u2013", "-"))
    .replace(/(:\d+)\s+([ACGTN]+>[ACGTN]+)/gi, "$1:$2")
    .split(/[\s,;"]+/)
    .filter(Boolean);
}

/** Return a predicate for the calls that overlap a region, or null if `term` is none. */
function parseRegion(term) {
  const [, name, first, dash, last, ref, alt] = REGION_PATTERN.exec(term) ?? [];
  const chromosome = getChromosomesByName().get(name);
  if (chromosome === undefined) return null;
  const [start, end] = [Number(first ?? 0), Number((dash ? last : first) || Infinity)];
  return (call) =>
    call.chromosome === chromosome && call.position <= end && call.position + call.ref.length > start &&
    (!ref || (call.ref.toUpperCase() === ref && call.alt.toUpperCase() === alt));
}

/** Return a predicate for the calls that match any term, and sentences on the terms without any. */
function parseSearch(text) {
  const namedCalls = new Set();
  const [regions, unknownTerms, emptyGenes] = [[], [], []];
  const terms = new Set(splitSearchText(text));
  for (const term of terms) {
    const name = term.toUpperCase();
    const matches = getCallsByName().get(name) ?? getCallsByName().get(stripVersion(name));
    const region = parseRegion(name);
    if (region) regions.push(region);
    else if (matches) matches.forEach((call) => namedCalls.add(call));
    else (getGeneSymbols().has(name) ? emptyGenes : unknownTerms).push(term);
  }
  const describeUnknown = (term) => {
    if (term.includes(":")) return `${term} is not a position or range, such as chr1:69000-70000.`;
    return /^(rs|ENST|NM_)\d/i.test(term) ? `No row has the id ${term}.` : `${term} is not a known gene.`;
  };
  return {
    matchesCall: (call) => !terms.size || namedCalls.has(call) || regions.some((region) => region(call)),
    messages: [...unknownTerms.map(describeUnknown), emptyGenes.length && `This report has no calls in ${emptyGenes.join(", ")}.`],
  };
}
