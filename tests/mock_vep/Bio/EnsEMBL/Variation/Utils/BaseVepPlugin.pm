# A mock of the part of VEP's base class that the plugin uses.
package Bio::EnsEMBL::Variation::Utils::BaseVepPlugin;

use strict;
use warnings;

sub new    { my ($class, $config, @params) = @_; bless { config => $config, params => \@params }, $class }
sub config { $_[0]{config} }
sub params { $_[0]{params} }

1;
