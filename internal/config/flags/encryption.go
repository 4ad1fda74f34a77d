package flags

import (
	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/config"
)

func addEncryption(f *pflag.FlagSet, c *config.Encryption) {
	f.StringVar(&c.File, "encryption-provider-config", "", "An EncryptionConfiguration: which resources are encrypted at rest, and with which keys.")
	f.BoolVar(&c.Reload, "encryption-provider-config-automatic-reload", false, "Load --encryption-provider-config again when it changes.")
}
