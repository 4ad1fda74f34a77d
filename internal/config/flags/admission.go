package flags

import (
	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/admission/plugins"
)

func admissionFlags(f *pflag.FlagSet, c *plugins.Config) {
	f.StringSliceVar(&c.Enable, "enable-admission-plugins", nil, "Admission plugins to run besides the default ones.")
	f.StringSliceVar(&c.Disable, "disable-admission-plugins", nil, "Default admission plugins not to run.")
	f.StringVar(&c.File, "admission-control-config-file", "", "An AdmissionConfiguration, with the settings of admission plugins.")
	f.Int64Var(&c.NotReadySeconds, "default-not-ready-toleration-seconds", c.NotReadySeconds, "How long a pod stays on a node that is not ready, unless it says otherwise.")
	f.Int64Var(&c.UnreachableSeconds, "default-unreachable-toleration-seconds", c.UnreachableSeconds, "How long a pod stays on a node that is unreachable, unless it says otherwise.")
}
