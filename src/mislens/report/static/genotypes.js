// Lookup and formatting of genotypes. The codes are a sparse matrix with a default for each call.

const MAX_SAMPLE_COLUMNS = 8;
const CARRIER_LABELS = { HETEROZYGOUS: "het", HOMOZYGOUS: "hom", HEMIZYGOUS: "haploid", HALF_CALLED: "half-called" };
const isCohort = data.sampleNames.length > MAX_SAMPLE_COLUMNS;

const genotypeTypes = data.genotypes.types.map(([text, zygosity]) => {
  const otherLabel = zygosity === "UNCALLED" ? "no call" : /[1-9]/.test(text) ? "other ALT" : "ref";
  const label = text ? `${text} ${CARRIER_LABELS[zygosity] ?? otherLabel}` : "no GT";
  return { label, zygosity, isCarrier: zygosity in CARRIER_LABELS };
});
const [defaultCodes, rowStarts, exceptionSamples, exceptionCodes] = data.genotypes.sparseCodes.map(decodeIntegers);

function getGenotype(call, sampleIndex) {
  let [low, high] = [rowStarts[call.index], rowStarts[call.index + 1]];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (exceptionSamples[middle] === sampleIndex) return genotypeTypes[exceptionCodes[middle]];
    if (exceptionSamples[middle] < sampleIndex) low = middle + 1;
    else high = middle;
  }
  return genotypeTypes[defaultCodes[call.index]];
}

/** Count the samples whose genotype passes `predicate`. */
function countGenotypes(call, predicate) {
  const [start, end] = [rowStarts[call.index], rowStarts[call.index + 1]];
  const defaultCount = data.sampleNames.length - (end - start);
  let count = defaultCount && predicate(genotypeTypes[defaultCodes[call.index]]) ? defaultCount : 0;
  for (let index = start; index < end; index++) if (predicate(genotypeTypes[exceptionCodes[index]])) count++;
  return count;
}

const countCarriers = (call) => (call.carrierCount ??= countGenotypes(call, (genotype) => genotype.isCarrier));

/** Return the sample indexes of a call's carriers. */
function listCarriers(call) {
  const sampleIndexes = genotypeTypes[defaultCodes[call.index]].isCarrier
    ? data.sampleNames.keys()
    : exceptionSamples.subarray(rowStarts[call.index], rowStarts[call.index + 1]);
  return [...sampleIndexes].filter((sampleIndex) => getGenotype(call, sampleIndex).isCarrier);
}

/** Return a sample's read depth and allele fraction; null where there is none. */
function getReadSupport(call, sampleIndex) {
  const values = data.genotypes.readSupport[call.index];
  for (let index = 0; index < values.length; index += 3) {
    if (values[index] === sampleIndex) return { depth: values[index + 1], fraction: values[index + 2] };
  }
  return { depth: null, fraction: null };
}

function formatReadSupport(call, sampleIndex) {
  const { depth, fraction } = getReadSupport(call, sampleIndex);
  const fractionText = fraction?.toFixed(fraction > 0 && fraction < 0.1 ? 3 : 2);
  return joinNonEmpty([depth !== null && `DP\xa0${depth}`, fractionText && `AF\xa0${fractionText}`]);
}

/** Return the results that a carrier has: other calls in the codon may give it a joint change. */
const getCarriedResults = (call, sampleIndex) =>
  data.carriedResults[call.index]?.[sampleIndex]?.map((resultIndex) => results[resultIndex]) ?? [call.headline];

/** Name a carrier's protein changes, or return "" if it has just the one that its row shows. */
function formatCarriedChanges(call, sampleIndex) {
  if (!data.carriedResults[call.index] || !getGenotype(call, sampleIndex).isCarrier) return "";
  const carried = getCarriedResults(call, sampleIndex);
  if (carried.length === 1 && carried[0] === call.result) return "";
  const formatResult = ({ change, score }) => (change ? `${change} (${score?.toFixed(4) ?? "no score"})` : "no missense change");
  return `has ${carried.map(formatResult).join(" and ")}`;
}

const formatSample = (call, sampleIndex) => joinNonEmpty([
  `${data.sampleNames[sampleIndex]} ${getGenotype(call, sampleIndex).label}`,
  formatCarriedChanges(call, sampleIndex),
]);
