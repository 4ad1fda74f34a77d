package flags

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/config"
)

// Sift returns the arguments that Parse takes, and an error for each of the others.
func Sift(args []string) (good []string, errs []error) {
	// A value that is refused may still be stored, so the configuration is thrown away.
	set := Set(new(config.APIServerDefaults()))
	for len(args) > 0 {
		taken := args[:1]
		err := set.Parse(taken)
		_, lacksValue := errors.AsType[*pflag.ValueRequiredError](err)
		_, unknown := errors.AsType[*pflag.NotExistError](err)
		switch {
		case lacksValue && len(args) > 1:
			taken = args[:2]
			err = set.Parse(taken)
		case unknown && len(args) > 1 && !strings.Contains(args[0], "=") && !strings.HasPrefix(args[1], "-"):
			taken = args[:2] // with what must be its value
		case err == nil && !strings.HasPrefix(args[0], "-"):
			err = unexpected(args[0])
		}
		if err == nil {
			good = append(good, taken...)
		} else {
			errs = append(errs, err)
		}
		args = args[len(taken):]
	}
	return good, errs
}
