package main

// holdDeepStack has new goroutines start with a stack that is large enough, until done is closed.
//
// net/http starts a goroutine for each large frame of HTTP/2, and to grow its stack costs a tenth of a list.
// The runtime gives a new goroutine as much stack as the others use on average, and this one raises that average while
// they are few. When they are many, it is their own. The frame is never touched, so it takes no memory.
//
//go:noinline
func holdDeepStack(done <-chan struct{}, use func([320 << 10]byte)) {
	if use != nil {
		var frame [320 << 10]byte
		use(frame)
	}
	<-done
}
