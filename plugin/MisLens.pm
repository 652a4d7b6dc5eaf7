=head1 NAME

MisLens - mislens's missense scores, and the reasons for them, in Ensembl VEP

=head1 SYNOPSIS

  vep --offline -i in.vcf --dir_plugins "$(mislens plugin)" --plugin MisLens
  vep --offline -i in.vcf --dir_plugins DIR --plugin MisLens,file=scores.tsv.gz

=head1 DESCRIPTION

Adds the MisLens_* fields to every missense consequence. Parameters are given as key=value:

  file         a table from `mislens export`, for a machine without mislens
  command      the mislens program, if it isn't on PATH
  model        as mislens's --model
  reference    as mislens's --reference
  transcripts  as mislens's --transcripts
  known        as mislens's --known

A score is evidence for a qualified person, not a diagnosis.

=head1 LICENSE

Apache License 2.0

=cut

package MisLens;

use strict;
use warnings;

use base qw(Bio::EnsEMBL::Variation::Utils::BaseVepPlugin);

my %FIELD_DESCRIPTIONS = (
    MisLens_score => 'Calibrated blend of both models, from 0 (neutral) to 1 (disease)',
    MisLens_SVM   => 'Subset SVM probability of disease',
    MisLens_NN    => 'Neural ensemble output',
    MisLens_SIFT  => "SIFT score on mislens's alignment",
    MisLens_class => 'disease for a score of 0.5 or more, else neutral',
    MisLens_ACMG  => "Level of evidence for PP3 or BP4, by mislens's own calibration",
    MisLens_top   => 'The three largest contributions to the score, as signed log-odds',
    MisLens_flags => 'Reasons for a missing or less certain score',
    MisLens_known => 'Variants reported as pathogenic at this residue, each as relation:source:id',
);

# Duplicate STDERR, because VEP redirects it in forked workers.
open my $ORIGINAL_STDERR, '>&', \*STDERR;

sub new {
    my $class = shift;
    my $self  = $class->SUPER::new(@_);
    _call_or_exit(sub { $self->_open_source });
    return $self;
}

sub feature_types { return ['Transcript'] }

sub get_header_info {
    my ($self) = @_;
    _call_or_exit(sub { $self->_get_assembly });
    my $provenance   = { %{ $self->{provenance} }, assembly => $self->{assembly} };
    my @versions     = map {"$_=$provenance->{$_}"} grep { $provenance->{$_} } qw(version assembly reference model known);
    my %descriptions = map { $_ => $FIELD_DESCRIPTIONS{$_} } @{ $self->{field_names} };
    $descriptions{MisLens_score} .= " (mislens @versions)";
    return \%descriptions;
}

sub run {
    my ($self, $transcript_allele, $vep_fields) = @_;
    return {} if index($vep_fields->{Amino_acids} // '', '/') < 0;
    return _call_or_exit(sub { $self->_annotate_consequence($transcript_allele, $vep_fields) });
}

sub finish { $_[0]{source}->close_source }

# Call $callback, and exit with status 1 if it dies. VEP would downgrade the exception to a warning
# and write output without scores.
sub _call_or_exit {
    my ($callback) = @_;
    my $result;
    return $result if eval { $result = $callback->(); 1 };
    syswrite $ORIGINAL_STDERR, "MisLens: error: $@";
    exit 1;
}

# Validate the plugin's parameters, open the table or start the server, and parse its header.
sub _open_source {
    my ($self) = @_;
    my %params;
    for my $param (@{ $self->params }) {
        $param =~ /^(file|command|model|reference|transcripts|known)=(.+)/s
            or die "'$param' is not one of file=, command=, model=, reference=, transcripts= and known=\n";
        $params{$1} = $2;
    }
    die "file= can't be combined with another parameter; give those options to `mislens export`\n"
        if $params{file} && keys %params > 1;
    my $config = $self->config;
    die "mislens scores human variants only, not $config->{species}\n"
        if ($config->{species} // 'human') !~ /^(human|homo_sapiens)/i;

    $self->{source} = $params{file}
        ? MisLens::Table->new($params{file})
        : MisLens::Server->new(%params, fasta => $config->{fasta});
    for my $line (@{ $self->{source}{header_lines} }) {
        if    ($line =~ /^##mislens_(\w+)=(.*)/) { $self->{provenance}{$1} = $2 }
        elsif ($line =~ /^#(CHROM\t.*\tMisLens_score\t.*)/) { $self->{column_names} = [ split /\t/, $1 ] }
    }
    die "$self->{source}{name} is not a table from `mislens export`\n"
        unless $self->{column_names} && $self->{provenance}{assembly};
    # A table from mislens 0.2.0 has no MisLens_known column.
    $self->{field_names} = [ grep { $FIELD_DESCRIPTIONS{$_} } @{ $self->{column_names} } ];

    # VEP reads a cache's assembly after constructing plugins, so `get_header_info` validates that one.
    $self->_get_assembly if $config->{assembly} || !$config->{cache} || $config->{gff} || $config->{gtf};
    $self->_install_prefetch_hook unless $params{file};
}

# Return the source's name for VEP's assembly, or die if the source doesn't support it.
sub _get_assembly {
    my ($self) = @_;
    return $self->{assembly} //= do {
        my @supported = split /,/, $self->{provenance}{assembly};
        my $requested = $self->config->{assembly} // (@supported == 1 ? $supported[0] : undef)
            // die "VEP has no assembly set; give it --assembly\n";
        my ($match) = grep { $requested =~ /^\Q$_\E(\.p\d+)?$/i } @supported;
        $match // die "VEP is on $requested, but $self->{source}{name} is for @{[ join ' and ', @supported ]}\n";
    };
}

# Wrap InputBuffer::next to send one request per buffer, which is much faster than one per variant.
# VEP has no hook for this. `run` requests any allele that was not prefetched.
sub _install_prefetch_hook {
    my ($self) = @_;
    my $original_next = Bio::EnsEMBL::VEP::InputBuffer->can('next') or return;
    no warnings qw(once redefine);
    *Bio::EnsEMBL::VEP::InputBuffer::next = sub {
        my $variants = &$original_next;
        _call_or_exit(sub {
            $self->{source}->fetch_rows($self->_get_assembly, map { _format_alleles($_) } @$variants);
        });
        return $variants;
    };
}

# Format a VariationFeature's substitutions as "CHROM POS REF ALT": 1-based, on the forward strand,
# without padding bases. @selected_alts, if given, replaces its ALT alleles.
sub _format_alleles {
    my ($variant, @selected_alts) = @_;
    my ($untrimmed_ref, @alts) = split m{/}, uc($variant->{allele_string} // '');
    my @alleles;
    for my $untrimmed_alt (@selected_alts ? @selected_alts : @alts) {
        my ($position, $ref, $alt) = ($variant->{start}, $untrimmed_ref, uc $untrimmed_alt);
        next if length $ref != length $alt || $ref eq $alt || "$ref$alt" =~ /[^A-Z]/;
        tr/ACGT/TGCA/, $_ = reverse for ($variant->{strand} // 1) < 0 ? ($ref, $alt) : ();
        $position += _trim_common_ends($ref, $alt) if length $ref > 1;
        push @alleles, "$variant->{chr} $position $ref $alt";
    }
    return @alleles;
}

# Remove the common prefix and suffix from both arguments, in place. Return the prefix's length.
sub _trim_common_ends {
    my ($prefix, $difference) = ($_[0] ^ $_[1]) =~ /^(\0*)(.*[^\0]|)/s;
    $_ = substr $_, length $prefix, length $difference for @_;
    return length $prefix;
}

# Return a TranscriptVariationAllele's ALT as its VariationFeature has it. With --minimal, VEP trims
# each ALT of a multi-allelic record, and then restores REF and the start but not that ALT.
sub _get_untrimmed_alt {
    my ($transcript_allele, $variant) = @_;
    my $vep_alt = uc $transcript_allele->variation_feature_seq;
    my ($untrimmed_ref, @alts) = split m{/}, uc($variant->{allele_string} // '');
    return $vep_alt if length $vep_alt == length $untrimmed_ref;
    my @candidates = grep {
        my ($ref, $alt) = ($untrimmed_ref, $_);
        length $ref == length $alt && (_trim_common_ends($ref, $alt), $alt eq $vep_alt)[1];
    } @alts;
    return @candidates > 1 ? $alts[ $transcript_allele->allele_number - 1 ] : $candidates[0] // $vep_alt;
}

# Return the strand and the offset of the first changed base in its codon, or '' without Codons.
sub _build_frame_key {
    my ($fields) = @_;
    my @codons = split m{/}, uc($fields->{Codons} // '');
    return @codons == 2 ? "$fields->{STRAND} " . _trim_common_ends(@codons) % 3 : '';
}

# Return the changed residues, or '' if Amino_acids has no single change.
sub _build_residue_key {
    my ($fields) = @_;
    my @residues = split m{/}, $fields->{Amino_acids};
    return '' if @residues != 2;
    _trim_common_ends(@residues);
    return "@residues";
}

# Return the MisLens_* fields for one TranscriptVariationAllele.
sub _annotate_consequence {
    my ($self, $transcript_allele, $vep_fields) = @_;
    return {}
        unless grep { $_->SO_term eq 'missense_variant' } @{ $transcript_allele->get_all_OverlapConsequences };
    my $variant  = $transcript_allele->variation_feature;
    my ($allele) = _format_alleles($variant, _get_untrimmed_alt($transcript_allele, $variant));
    my $rows     = $allele ? $self->_get_rows($allele) : [];
    return { MisLens_flags => 'not_in_table' } unless $rows;
    my $row = _select_row($rows, $vep_fields);
    return { %{ $row->{fields} } } if $row;
    my $has_ref_mismatch = grep { ($_->{fields}{MisLens_flags} // '') =~ /\bref_mismatch\b/ } @$rows;
    return { MisLens_flags => $has_ref_mismatch ? 'ref_mismatch' : 'no_transcript' };
}

# Return $allele's parsed rows, or undef if the source can't have it. The last allele's are cached,
# because VEP asks once for each transcript.
sub _get_rows {
    my ($self, $allele) = @_;
    return $self->{rows} if $allele eq ($self->{rows_allele} // '');
    my $lines = $self->{source}->get_lines($self->_get_assembly, $allele);
    $self->{rows_allele} = $allele;
    return $self->{rows} = $lines && [ map { $self->_parse_row($_) } @$lines ];
}

sub _parse_row {
    my ($self, $line) = @_;
    my %row;
    @row{ @{ $self->{column_names} } } = split /\t/, $line;
    $row{fields}      = { map { $_ => $row{$_} } grep { $row{$_} ne '.' } @{ $self->{field_names} } };
    $row{frame_key}   = _build_frame_key(\%row);
    $row{residue_key} = _build_residue_key(\%row);
    return \%row;
}

# Return the row for VEP's codon, or undef. A row without residues, such as one for an alternative
# exon, matches any. Prefer VEP's own transcript, then equal residues, then the earlier row.
sub _select_row {
    my ($rows, $vep_fields) = @_;
    my ($frame_key, $residue_key) = (_build_frame_key($vep_fields), _build_residue_key($vep_fields));
    my $transcript_id = $vep_fields->{Feature} =~ s/\.\d+$//r;
    my ($best_row, $best_priority) = (undef, -1);
    for my $row (@$rows) {
        my $has_residues = $row->{Amino_acids} ne '.';
        next if $row->{frame_key} ne $frame_key && ($has_residues || $row->{frame_key});
        next if $has_residues && $row->{residue_key} ne $residue_key;
        my $priority = 2 * ($row->{Feature} eq $transcript_id || $row->{RefSeq} eq $transcript_id) + $has_residues;
        ($best_row, $best_priority) = ($row, $priority) if $priority > $best_priority;
    }
    return $best_row;
}

# The client of one `mislens plugin --serve` process. VEP's workers share its pipes under a lock.
# The server exits at end of input, that is, when the last worker has exited for any reason.
package MisLens::Server;

use Fcntl qw(F_SETLKW F_UNLCK F_WRLCK);
use IPC::Open2 qw(open2);

my $MAX_CACHED_ALLELES = 10_000;

sub new {
    my ($class, %options) = @_;
    my $command   = delete $options{command} // 'mislens';
    my @arguments = map {"--$_=$options{$_}"} grep { $options{$_} } sort keys %options;
    my $self      = bless { name => 'the reference or FASTA', row_cache => {} }, $class;
    $self->{pid} = eval { open2($self->{reader}, $self->{writer}, $command, 'plugin', '--serve', @arguments) }
        or die "can't run $command; install mislens, or give command=PATH or file=TABLE\n";
    open $self->{lock_file}, '+>', undef or die "can't create a temporary file ($!)\n";
    do { push @{ $self->{header_lines} }, $self->_read_line } until $self->{header_lines}[-1] !~ /^##/;
    return $self;
}

# Return a reference to the list of $allele's rows, each a tab-separated line.
sub get_lines {
    my ($self, $assembly, $allele) = @_;
    $self->fetch_rows($assembly, $allele) unless exists $self->{row_cache}{$allele};
    return [ split /\x1e/, $self->{row_cache}{$allele} ];
}

# Request the rows of @alleles and cache them, unless all are cached already.
sub fetch_rows {
    my ($self, $assembly, @alleles) = @_;
    return unless grep { !exists $self->{row_cache}{$_} } @alleles;
    $self->{row_cache} = {} if keys %{ $self->{row_cache} } > $MAX_CACHED_ALLELES;
    local $SIG{PIPE} = 'IGNORE';
    $self->_set_lock(F_WRLCK);
    # The server echoes the process ID first, which exposes an unread response to a killed worker.
    print { $self->{writer} } join("\t", $$, $assembly, @alleles), "\n";
    $self->_read_line eq $$ or die "another VEP process exited during a request\n";
    $self->{row_cache}{$_} = $self->_read_line for @alleles;
    $self->_set_lock(F_UNLCK);
}

sub close_source {
    my ($self) = @_;
    close $self->{writer};
    waitpid $self->{pid}, 0;
}

sub _read_line {
    my ($self) = @_;
    local $/ = "\n";
    my $line = readline($self->{reader}) // '';
    chomp $line or die "mislens has stopped\n";
    return $line;
}

# Set an fcntl lock, which child processes don't inherit, unlike a flock lock. In struct flock, l_type
# is at byte 0 on Linux and at byte 20 on macOS.
sub _set_lock {
    my ($self, $lock_type) = @_;
    my $flock_struct = pack 's x18 s x42', $lock_type, $lock_type;
    fcntl $self->{lock_file}, F_SETLKW, $flock_struct or die "can't lock a temporary file ($!)\n";
}

# The reader of a table from `mislens export`. A tabix query parses every row from the start of a
# 16 kb window, which takes longer than VEP itself. This reads only the first row of each BGZF block
# before the position, and inflates only the blocks that can hold it.
package MisLens::Table;

use Compress::Raw::Zlib qw(WANT_GZIP Z_STREAM_END);

my $BGZF_HEADER_SIZE  = 18;
my $BGZF_EOF_SUFFIX   = "\x1b\0\x03" . "\0" x 9;
my $TABIX_WINDOW_BITS = 14;
my $TABIX_SUMMARY_BIN = 37450;    # its first chunk spans all rows of the contig
my $PREFIX_SIZE       = 512;      # of a block's text, to find its first complete row
my $MAX_CACHED_BLOCKS = 128;

my $INFLATER = Compress::Raw::Zlib::Inflate->new(-WindowBits => WANT_GZIP, -AppendOutput => 1, -Bufsize => 1 << 16);
my $PREFIX_INFLATER
    = Compress::Raw::Zlib::Inflate->new(-WindowBits => WANT_GZIP, -LimitOutput => 1, -Bufsize => $PREFIX_SIZE);

sub new {
    my ($class, $path) = @_;
    open my $file, '<:raw', $path or die "$path: $!\n";
    -f "$path.tbi" or die "$path: its index, $path.tbi, is missing\n";
    seek $file, -length($BGZF_EOF_SUFFIX), 2;
    read($file, my $suffix, length $BGZF_EOF_SUFFIX);
    $suffix eq $BGZF_EOF_SUFFIX or die "$path: the file is cut short, or is not BGZF\n";

    my $self = bless { name => $path, size => -s $file, pid => 0, blocks => {}, last_query => [ '', 0, 0 ] }, $class;
    my $header = $self->_read_text(0, sub { ${ $_[0] } =~ /\n[^#]/ });
    $self->{header_lines} = [ $$header =~ /^(#.*)/mg ];
    my $end_offset = $self->_read_index("$path.tbi");
    $self->_validate_end_offset($end_offset) if $$header =~ /\n[^#]/;
    return $self;
}

# Die unless the virtual offset of the last indexed row's end is the end of the table's text.
sub _validate_end_offset {
    my ($self, $end_offset) = @_;
    my ($block_offset, $expected_length) = ($end_offset >> 16, 1 + ($end_offset & 0xFFFF));
    return if $block_offset == $self->{size};
    my $text = $self->_read_text($block_offset, sub { length ${ $_[0] } > $expected_length });
    $self->_die_corrupt($block_offset) if length $$text != $expected_length;
}

# Return a reference to the list of $allele's rows, or undef for a multi-base allele: a table has only SNVs.
sub get_lines {
    my ($self, undef, $allele) = @_;
    my ($vep_contig, $position, $ref, $alt) = split / /, $allele;
    return undef if length $ref > 1;
    my $index = $self->{index_by_chromosome}{ _normalize_contig($vep_contig) } // return [];
    my ($contig, $window_offsets) = @$index;
    my $virtual_offset = $window_offsets->[ ($position - 1) >> $TABIX_WINDOW_BITS ] // return [];
    # In sorted input, resume from the previous query's block.
    my ($last_contig, $last_position, $last_offset) = @{ $self->{last_query} };
    $virtual_offset = $last_offset
        if $last_offset > $virtual_offset && $last_contig eq $contig && $last_position <= $position;

    $self->{blocks} = {} if keys %{ $self->{blocks} } > $MAX_CACHED_BLOCKS;
    my $block_offset = $virtual_offset >> 16;
    while (($block_offset = $self->_get_block($block_offset)->{next_offset}) < $self->{size}) {
        my ($first_contig, $first_position) = $self->_get_first_locus($block_offset);
        last unless defined $first_contig && $first_contig eq $contig && $first_position < $position;
        $virtual_offset = $block_offset << 16;
    }
    $self->{last_query} = [ $contig, $position, $virtual_offset ];
    my $text = $self->_read_text($virtual_offset >> 16,
        sub { _is_past_locus($_[0], $virtual_offset & 0xFFFF, $contig, $position) });
    my $prefix = "\n$contig\t$position\t$ref\t$alt\t";
    my ($start, @lines) = index $$text, $prefix;
    while ($start >= 0 && substr($$text, $start, length $prefix) eq $prefix) {
        my $end = index $$text, "\n", $start + 1;
        push @lines, substr $$text, $start + 1, $end - $start - 1;
        $start = $end;
    }
    return \@lines;
}

sub close_source { }

# Store each contig's name and linear index, and return the virtual offset of the last row's end.
sub _read_index {
    my ($self, $index_path) = @_;
    open my $file, '<:raw', $index_path or die "$index_path: $!\n";
    my ($compressed, $data) = (do { local $/; readline $file }, '');
    while (length $compressed) {
        $data .= ${ _inflate_member(\$compressed, '') // die "$index_path: the index is corrupt\n" };
    }
    $data =~ /^TBI\x01.{32}/s or die "$index_path: this is not a tabix index\n";
    my $contig_names = unpack 'x32 V/a', $data;
    my ($cursor, $end_offset) = (36 + length $contig_names, 0);
    my $read_count = sub { unpack 'V', substr $data, ($cursor += 4) - 4, 4 };
    for my $contig (split /\0/, $contig_names) {
        my $start_offset = 0;
        for (1 .. $read_count->()) {
            my ($bin, $chunk_count, @chunk) = unpack 'V V Q< Q<', substr $data, $cursor, 24;
            ($start_offset, $end_offset) = @chunk if $bin == $TABIX_SUMMARY_BIN;
            $cursor += 8 + 16 * $chunk_count;
        }
        my $linear_size = 8 * $read_count->();
        my @offsets     = map { $_ || $start_offset } unpack 'Q<*', substr $data, $cursor, $linear_size;
        $self->{index_by_chromosome}{ _normalize_contig($contig) } = [ $contig, \@offsets ];
        $cursor += $linear_size;
    }
    return $end_offset;
}

# Return a reference to a newline followed by the text from the block at $block_offset, up to the end
# of the file or of the first block at which $is_complete, called with that reference, returns true.
sub _read_text {
    my ($self, $block_offset, $is_complete) = @_;
    my $text;
    do {
        my $block = $self->_get_block($block_offset);
        $block->{text} //= _inflate_member(\(my $compressed = $block->{compressed}), "\n")
            // $self->_die_corrupt($block_offset);
        $text         = $text ? \($$text . substr ${ $block->{text} }, 1) : $block->{text};
        $block_offset = $block->{next_offset};
    } until $block_offset >= $self->{size} || $is_complete->($text);
    return $text;
}

# Return whether the last complete row of $$text starts after $min_start and is past a locus.
sub _is_past_locus {
    my ($text, $min_start, $contig, $position) = @_;
    my $row_end   = rindex $$text, "\n";
    my $row_start = rindex $$text, "\n", $row_end - 1;
    return 0 if $row_start <= $min_start;
    my ($last_contig, $last_position) = split /\t/, substr($$text, $row_start + 1, $row_end - $row_start), 3;
    return $last_contig ne $contig || $last_position > $position;
}

# Return the contig and position of a block's first complete row; empty if it doesn't start early.
sub _get_first_locus {
    my ($self, $block_offset) = @_;
    my $block = $self->_get_block($block_offset);
    $block->{first_locus} //= do {
        $PREFIX_INFLATER->inflateReset;
        $PREFIX_INFLATER->inflate(my $compressed = $block->{compressed}, my $prefix);
        [ $prefix =~ /\n([^\t]+)\t(\d+)\t/ ];
    };
    return @{ $block->{first_locus} };
}

# Return the cache entry of the block at a file offset, with its compressed bytes.
sub _get_block {
    my ($self, $block_offset) = @_;
    return $self->{blocks}{$block_offset} //= do {
        my $file = $self->_get_file;
        sysseek $file, $block_offset, 0;
        sysread($file, my $compressed, $BGZF_HEADER_SIZE);
        $compressed =~ /^\x1f\x8b\x08\x04.{8}BC\x02\0(..)/s or $self->_die_corrupt($block_offset);
        my $block_size = 1 + unpack 'v', $1;
        $self->_die_corrupt($block_offset) if $block_size <= $BGZF_HEADER_SIZE;
        sysread $file, $compressed, $block_size - $BGZF_HEADER_SIZE, $BGZF_HEADER_SIZE;
        +{ compressed => $compressed, next_offset => $block_offset + $block_size };
    };
}

# Remove one gzip member from $$compressed. Return a reference to $text followed by the member's
# text, or undef if the member is corrupt.
sub _inflate_member {
    my ($compressed, $text) = @_;
    $INFLATER->inflateReset;
    return $INFLATER->inflate($compressed, $text) == Z_STREAM_END ? \$text : undef;
}

# Return this process's file handle. Reopen it after a fork, so that workers don't share a file offset.
sub _get_file {
    my ($self) = @_;
    return $self->{file} if $self->{pid} == $$;
    no warnings 'io';    # VEP's workers close descriptor 2, so the table may get it
    open my $file, '<:raw', $self->{name} or die "$self->{name}: $!\n";
    $self->{pid} = $$;
    return $self->{file} = $file;
}

sub _die_corrupt {
    my ($self, $block_offset) = @_;
    die "$self->{name}: the file is corrupt at byte $block_offset, or its index is out of date\n";
}

# Convert a UCSC, RefSeq or Ensembl contig name to Ensembl's.
sub _normalize_contig {
    my ($contig) = @_;
    my $name = uc($contig) =~ s/^CHR|^NC_0+(?=\d\d?\.)|\.\d+$//gr;
    return { M => 'MT', NC_012920 => 'MT', 23 => 'X', 24 => 'Y' }->{$name} // $name;
}

1;
