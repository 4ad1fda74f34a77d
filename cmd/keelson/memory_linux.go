package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// programPages gives back the program's read-only pages. Starting touches nearly all of them, in the libraries' init
// functions, and resting touches few; those come back from the page cache. The rest are then the first that the kernel reclaims.
type programPages struct {
	// left is the bytes of files that the last release left resident.
	left int
	// faults is the process's count when tidy last looked, and tidied is when it last released any.
	faults int64
	tidied time.Time
}

func (p *programPages) release() {
	for _, m := range unwrittenMappings() {
		m.divide()
		m.advise(unix.MADV_DONTNEED)
	}
	p.left = residentFileBytes()
}

// tidy releases what a resting server's own chores have touched, such as the renewal of its Lease.
// It does so seldom, since the next request takes a millisecond longer.
func (p *programPages) tidy() {
	const neededAtRest, leastPause = 4 << 20, 5 * time.Second
	faults := pageFaults()
	if faults == p.faults || time.Since(p.tidied) < leastPause {
		return
	}
	p.faults = faults
	if residentFileBytes()-p.left > neededAtRest {
		p.release()
		p.tidied = time.Now()
	}
}

// residentFileBytes returns 0 if it cannot tell.
func residentFileBytes() int {
	var size, resident, ofFiles int
	counts, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(counts), &size, &resident, &ofFiles)
	return ofFiles * os.Getpagesize()
}

func pageFaults() int64 {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // which fails only for bad arguments
	return int64(usage.Minflt)                   //nolint:unconvert // it is an int32 on some platforms
}

// A mapping is a range of the process's addresses.
type mapping struct{ start, end uintptr }

// unwrittenMappings returns the read-only mappings of the program's file, and of the C library if it has one.
// Any other file might be unmapped meanwhile, and its addresses used for something else.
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
	var last mapping
	name := []byte(" " + program)
	for lines := bufio.NewScanner(file); lines.Scan(); {
		line := lines.Bytes()
		if bytes.HasSuffix(line, name) || bytes.HasSuffix(line, []byte("/libc.so.6")) {
			last = readOnlyMapping(line)
		} else if written, isCount := bytes.CutPrefix(line, []byte("Anonymous:")); isCount {
			// A page that has been written to, by relocation or a debugger, could not be read back.
			if string(bytes.TrimSpace(written)) == "0 kB" && last.end > last.start {
				found = extended(found, last)
			}
			last = mapping{}
		}
	}
	return found
}

// extended adds a mapping to a list, as part of the last one if it follows that.
func extended(list []mapping, m mapping) []mapping {
	if n := len(list); n > 0 && list[n-1].end == m.start {
		list[n-1].end = m.end
		return list
	}
	return append(list, m)
}

// readOnlyMapping reads a line that begins like "00400000-0243a000 r-xp". It returns the zero mapping if that can be written to.
func readOnlyMapping(line []byte) mapping {
	from, rest, _ := bytes.Cut(line, []byte("-"))
	to, access, _ := bytes.Cut(rest, []byte(" "))
	start, startErr := strconv.ParseUint(string(from), 16, 64)
	end, endErr := strconv.ParseUint(string(to), 16, 64)
	if startErr != nil || endErr != nil || !bytes.HasPrefix(access, []byte("r-")) {
		return mapping{}
	}
	return mapping{uintptr(start), uintptr(end)}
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
