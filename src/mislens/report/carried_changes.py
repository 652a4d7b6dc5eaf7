"""The change that each carrier has, where calls in one codon combine differently by sample."""

from collections import defaultdict

from mislens.annotation.carriers import CarrierFinder
from mislens.report.calls import Call, Entry, parse_flags
from mislens.variants.flags import Flag

# None stands for the single change of a call that alone is not missense, and so has no entry.
type EntriesBySample = dict[int, list[Entry | None]]


def find_carried_entries(call: Call, finder: CarrierFinder) -> EntriesBySample:
    """Return the entries of each carrier that has other changes than just the headline's."""
    feature = (call.headline or call.entries[0])["Feature"]
    entries: list[Entry | None] = [entry for entry in call.entries if entry["Feature"] == feature]
    entries.sort(key=lambda entry: entry is not call.headline)
    if call.headline is None:
        entries.insert(0, None)
    if len(entries) == 1:
        return {}
    entries_by_sample: EntriesBySample = defaultdict(list)
    for entry in entries:
        is_joint = bool(entry and parse_flags(entry["MisLens_flags"]) & Flag.JOINT_CHANGE)
        codons = entry["Codons"] if entry else ""
        samples = finder.find_samples(call.record_index, call.alt_number, feature, codons, is_joint)
        for sample_index in samples or ():
            entries_by_sample[sample_index].append(entry)
    return {
        sample_index: carried
        for sample_index, carried in entries_by_sample.items()
        if carried != [call.headline]
    }
