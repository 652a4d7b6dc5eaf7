# Call the plugin as VEP does, which includes downgrading its exceptions to warnings.
#
# The first input line is a JSON object with `config`, `cache_config`, `params`, `fork_count` and
# `use_buffer`. Each later line is a JSON list of consequences, and produces one output line: the
# JSON list of the plugin's results.
use strict;
use warnings;

use JSON::PP;

package Consequence {
    sub variation_feature           { $_[0]{variant} }
    sub variation_feature_seq       { $_[0]{alt} }
    sub allele_number               { $_[0]{allele_number} }
    sub get_all_OverlapConsequences { [ $_[0] ] }
    sub SO_term                     { $_[0]{term} }
}

package Bio::EnsEMBL::VEP::InputBuffer {
    sub next { $_[0]{variants} }
}

$| = 1;
my $job = decode_json(scalar <STDIN>);
require MisLens;
my $plugin = eval { MisLens->new($job->{config}, @{ $job->{params} }) } or warn($@), exit 0;
%{ $job->{config} } = (%{ $job->{config} }, %{ $job->{cache_config} });
print encode_json($plugin->get_header_info), "\n";

sub annotate_consequences {
    return map { eval { $plugin->run(bless($_, 'Consequence'), $_->{fields}) } // (warn($@), {})[1] } @_;
}

while (my $line = <STDIN>) {
    my @consequences = @{ decode_json($line) };
    my $buffer = bless { variants => [ map { $_->{variant} } @consequences ] }, 'Bio::EnsEMBL::VEP::InputBuffer';
    $buffer->next if $job->{use_buffer};
    my (@results, @worker_pipes);
    my $chunk_size = 1 + @consequences / ($job->{fork_count} || 1);
    while ($job->{fork_count} && (my @chunk = splice @consequences, 0, $chunk_size)) {
        my $pid = open my $pipe, '-|';
        if (!$pid) {
            close STDERR;
            open STDERR, '>', \my $captured_stderr;
            print encode_json([ annotate_consequences(@chunk) ]);
            exit 0;
        }
        push @worker_pipes, $pipe;
    }
    for my $pipe (@worker_pipes) {
        my $response = readline $pipe;
        close $pipe or exit 2;
        push @results, @{ decode_json($response) };
    }
    print encode_json([ @results, annotate_consequences(@consequences) ]), "\n";
}
$plugin->finish;
