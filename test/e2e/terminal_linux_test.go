package e2e

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/test/harness"
)

// openTerminal returns the two ends of a new pseudo-terminal.
func openTerminal(t *testing.T) (window, terminal *os.File) {
	t.Helper()
	window, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Skipf("this machine has no pseudo-terminals: %v", err)
	}
	t.Cleanup(func() { _ = window.Close() })
	harness.Must(t, unix.IoctlSetPointerInt(int(window.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(window.Fd()), unix.TIOCGPTN)
	harness.Must(t, err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	harness.Must(t, err)
	return window, terminal
}

func TestTerminalResize(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, n *node) {
		window, terminal := openTerminal(t)
		resize := func(width, height uint16) {
			harness.Must(t, unix.IoctlSetWinsize(int(window.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: width, Row: height}))
		}
		lines := bufio.NewScanner(window)
		expect := func(want string) {
			t.Helper()
			lines.Scan()
			if strings.TrimSpace(lines.Text()) != want {
				t.Fatalf("the terminal shows %q (%v), want %q", lines.Text(), lines.Err(), want)
			}
		}
		resize(80, 24)
		run := n.kubectl.Command(t.Context(), "exec", "-it", "a", "--", "sizes")
		run.Stdin, run.Stdout, run.Stderr = terminal, terminal, terminal
		run.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		harness.Must(t, run.Start())
		t.Cleanup(func() { _ = run.Wait() }) // it is killed, with the test's context
		harness.Must(t, terminal.Close())
		expect("80x24")
		resize(132, 50)
		expect("132x50")
	})
}
