package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseStartupPages unmaps the program's read-only pages. Starting touches
// nearly all of them, in the libraries' init functions, and serving touches
// few; those come back from the page cache. The rest are then the first that
// the kernel reclaims.
func releaseStartupPages() {
	program, err := os.Executable()
	if err != nil {
		return
	}
	mappings, err := os.Open("/proc/self/smaps")
	if err != nil {
		return
	}
	defer mappings.Close()
	var start, end uintptr
	for lines := bufio.NewScanner(mappings); lines.Scan(); {
		line := lines.Text()
		var access string
		if strings.HasSuffix(line, " "+program) {
			if _, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &access); err != nil || strings.Contains(access, "w") {
				start, end = 0, 0
			}
		} else if written, found := strings.CutPrefix(line, "Anonymous:"); found {
			// A page that has been written to, by relocation or a debugger, could not be read back.
			if strings.TrimSpace(written) == "0 kB" && end > start {
				_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED) // only advice
			}
			start, end = 0, 0
		}
	}
}
