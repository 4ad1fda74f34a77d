package transcript

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/test/harness"
)

const repository = "../.."

func TestEachSwitchedGateHasATest(t *testing.T) {
	requireMarks(t, "switched", gateNames(level.Switched))
}

func TestMarkedGatesChangeAnswers(t *testing.T) {
	known := slices.Concat(gateNames(level.Switched), gateNames(level.Fixed), []string{"AllAlpha"})
	for _, name := range marks(t, "gate") {
		if !slices.Contains(known, name) {
			t.Errorf("a test is marked \"gate: %s\", which is not listed as changing answers", name)
		}
	}
}

func gateNames(support level.Support) (names []string) {
	for _, gate := range level.Gates(support) {
		names = append(names, string(gate))
	}
	return names
}

func TestEachImplementedFlagHasATest(t *testing.T) {
	row := regexp.MustCompile("(?m)^\\| `--([^`]+)`")
	var flags []string
	for _, title := range []string{"Implemented", "Keelson's own"} {
		_, below, found := strings.Cut(readSource(t, "docs/flags.md"), "\n## "+title+"\n")
		if !found {
			t.Fatalf("docs/flags.md has no section %q", title)
		}
		section, _, _ := strings.Cut(below, "\n## ")
		for _, match := range row.FindAllStringSubmatch(section, -1) {
			flags = append(flags, match[1])
		}
	}
	requireMarks(t, "flag", flags)
}

func readSource(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(repository, path))
	harness.Must(t, err)
	return string(text)
}

// marks returns the names in the tests' comments "KIND: NAME...".
func marks(t *testing.T, kind string) (marked []string) {
	for _, line := range slices.Concat(stepComments(t), goTestComments(t)) {
		if listed, found := strings.CutPrefix(line, kind+": "); found {
			marked = append(marked, strings.Fields(listed)...)
		}
	}
	return marked
}

// requireMarks requires that the marks of a kind give all of the names, and no other.
func requireMarks(t *testing.T, kind string, names []string) {
	marked := marks(t, kind)
	for _, name := range names {
		if !slices.Contains(marked, name) {
			t.Errorf("no test shows the effect of %s: write one, under the comment \"%s: %[1]s\"", name, kind)
		}
	}
	for _, name := range marked {
		if !slices.Contains(names, name) {
			t.Errorf("a test is marked \"%s: %s\", which is not listed as having an effect", kind, name)
		}
	}
}

// stepComments returns the lines of the comments on the transcripts' steps that have a recorded answer.
func stepComments(t *testing.T) (lines []string) {
	paths, err := filepath.Glob("testdata/*/*.txt")
	harness.Must(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		harness.Must(t, err)
		script, err := parse(string(text))
		harness.Must(t, err)
		for _, step := range script.steps {
			for line := range strings.Lines(step.source) {
				comment, found := strings.CutPrefix(line, "# ")
				if found && step.answer != "" {
					lines = append(lines, comment)
				}
			}
		}
	}
	return lines
}

// goTestComments returns the lines of the comments on and in the test functions of every module.
func goTestComments(t *testing.T) (lines []string) {
	harness.Must(t, filepath.WalkDir(repository, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		comments := ast.NewCommentMap(files, file, file.Comments)
		for _, declaration := range file.Decls {
			function, isFunction := declaration.(*ast.FuncDecl)
			if !isFunction || !strings.HasPrefix(function.Name.Name, "Test") {
				continue
			}
			for _, comment := range comments.Filter(function).Comments() {
				lines = append(lines, strings.Split(comment.Text(), "\n")...)
			}
		}
		return nil
	}))
	return lines
}
