package main

import "testing"

func TestProgramPagesAreGivenBack(t *testing.T) {
	before := residentFileBytes()
	var pages programPages
	pages.release()
	if pages.left == 0 || pages.left > before/2 {
		t.Errorf("%d bytes of files are resident, of %d before", pages.left, before)
	}

	// Taken for none, what is resident counts as touched since.
	pages.left = -1 << 30
	pages.tidy()
	if pages.left < 0 {
		t.Error("tidy has left many pages resident")
	}
	pages.left, pages.faults = -1<<30, 0
	pages.tidy()
	if pages.left > 0 {
		t.Error("tidy has released pages twice without a pause")
	}
}
