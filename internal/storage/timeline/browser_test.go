package timeline

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// A browser is a headless Chromium with one page, which is driven by its DevTools protocol through two pipes.
type browser struct {
	t        *testing.T
	commands *os.File
	answers  *bufio.Reader
	session  string
	lastID   int
}

type parameters map[string]any

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBrowser(t *testing.T) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	// Chromium's own processes may still write here after it has ended, which would fail the removal of a t.TempDir.
	profile, err := os.MkdirTemp("", "keelson-chromium-")
	must(t, err)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe", "--window-size=1280,800", "--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	answers, theirAnswers, err := os.Pipe()
	must(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.ExtraFiles = []*os.File{theirCommands, theirAnswers}
	must(t, cmd.Start())
	must(t, theirCommands.Close())
	must(t, theirAnswers.Close())
	t.Cleanup(func() {
		_ = commands.Close() // which ends it
		_ = cmd.Wait()
		cancel()
		_ = answers.Close()
		_ = os.RemoveAll(profile)
	})
	b := &browser{t: t, commands: commands, answers: bufio.NewReader(answers)}
	var opened struct{ TargetID, SessionID string }
	must(t, json.Unmarshal(b.call("Target.createTarget", parameters{"url": "about:blank"}), &opened))
	must(t, json.Unmarshal(b.call("Target.attachToTarget", parameters{"targetId": opened.TargetID, "flatten": true}), &opened))
	b.session = opened.SessionID
	b.call("Runtime.enable", parameters{})
	b.call("Log.enable", parameters{})
	return b
}

// call returns the result of a command. An exception in the page, or a breach of its policy, fails the test.
func (b *browser) call(method string, params parameters) json.RawMessage {
	b.t.Helper()
	b.lastID++
	command := parameters{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	data, err := json.Marshal(command)
	must(b.t, err)
	_, err = b.commands.Write(append(data, 0))
	must(b.t, err)
	for {
		data, err := b.answers.ReadBytes(0)
		must(b.t, err)
		var answer struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
			Params        struct{ Entry struct{ Level string } }
		}
		must(b.t, json.Unmarshal(data[:len(data)-1], &answer))
		if answer.Error != nil || answer.Method == "Runtime.exceptionThrown" || answer.Params.Entry.Level == "error" {
			b.t.Fatalf("during %s: %s", method, data)
		}
		if answer.ID == b.lastID {
			return answer.Result
		}
	}
}

// eval returns the value of an expression as text.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var answer struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	must(b.t, json.Unmarshal(b.call("Runtime.evaluate", parameters{"expression": "String(" + expression + ")"}), &answer))
	if answer.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, answer.ExceptionDetails)
	}
	return answer.Result.Value
}

func (b *browser) expect(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (b *browser) open(timeline *Timeline) {
	b.t.Helper()
	page, err := timeline.Page()
	must(b.t, err)
	path := filepath.Join(b.t.TempDir(), "page.html")
	must(b.t, os.WriteFile(path, page, 0o600))
	b.call("Page.navigate", parameters{"url": "file://" + path})
	for b.eval(`location.pathname + document.readyState`) != path+"complete" {
		time.Sleep(20 * time.Millisecond)
	}
}

// clickAt clicks at the point that an expression gives as [x, y].
func (b *browser) clickAt(expression string) {
	b.t.Helper()
	var point [2]float64
	must(b.t, json.Unmarshal([]byte("["+b.eval(expression)+"]"), &point))
	for _, action := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", parameters{"type": action, "x": point[0], "y": point[1], "button": "left", "clickCount": 1})
	}
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.clickAt(`(box => [box.x + box.width/2, box.y + box.height/2])(document.querySelector("` + selector + `").getBoundingClientRect())`)
}

// clickMark clicks on the mark that an expression gives.
func (b *browser) clickMark(mark string) {
	b.t.Helper()
	b.clickAt(`(m => [xOf(m.at), scroller.getBoundingClientRect().y + yOf(view.rows.indexOf(lanes[m.lane])) + liftOf(m)])(` + mark + `)`)
}
