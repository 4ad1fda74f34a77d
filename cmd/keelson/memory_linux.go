package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseProgramPages unmaps the program's read-only pages. Starting touches nearly all of them, in the
// libraries' init functions, and resting touches few; those come back from the page cache. The rest are then
// the first that the kernel reclaims.
func releaseProgramPages() {
	for _, m := range unwrittenMappings() {
		m.divide()
		m.advise(unix.MADV_DONTNEED)
	}
}

// A mapping is a range of the process's addresses.
type mapping struct{ start, end uintptr }

// unwrittenMappings returns the read-only mappings of the program's file.
func unwrittenMappings() (found []mapping) {
	program, err := os.Executable()
	if err != nil {
		return nil
	}
	file, err := os.Open("/proc/self/smaps")
	if err != nil {
		return nil
	}
	defer file.Close()
	var m mapping
	for lines := bufio.NewScanner(file); lines.Scan(); {
		line := lines.Text()
		if strings.HasSuffix(line, program) {
			var access string
			_, err := fmt.Sscanf(line, "%x-%x %s", &m.start, &m.end, &access)
			if err != nil || strings.Contains(access, "w") || !strings.HasSuffix(strings.TrimSuffix(line, program), " ") {
				m = mapping{}
			}
		} else if written, isCount := strings.CutPrefix(line, "Anonymous:"); isCount {
			// A page that has been written to, by relocation or a debugger, could not be read back.
			if strings.TrimSpace(written) == "0 kB" && m.end > m.start {
				found = append(found, m)
			}
			m = mapping{}
		}
	}
	return found
}

// divide makes a mapping many small ones. The page cache holds a newly written file in folios of up to 2 MB, and
// at a touch Linux maps all of a folio that lies within one mapping. Neighbours stay apart only if they differ,
// so every other one is left out of core dumps, which by default have no unwritten pages of files anyway.
func (m mapping) divide() {
	const piece = 64 << 10
	const pair = 2 * piece
	for at := (m.start + pair - 1) / pair * pair; at+piece < m.end; at += pair {
		mapping{at, at + piece}.advise(unix.MADV_DONTDUMP)
	}
}

func (m mapping) advise(advice uintptr) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, advice) // only advice
}
