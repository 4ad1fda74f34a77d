//go:build !linux && !darwin

package bolt

import "os"

func availableBytes(*os.File) (bytes int64, known bool) { return 0, false }
