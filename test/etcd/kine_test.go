package etcd_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/storage/migrate"
	"github.com/keelson/keelson/test/harness"
)

// kineProgram builds the kine that ../kine/go.mod names, unless Go has it in its cache.
var kineProgram = sync.OnceValues(func() ([]byte, error) {
	build := exec.Command("go", "tool", "-n", "kine")
	build.Dir, build.Stderr = "../kine", os.Stderr
	return build.Output()
})

// startKine returns the URL of a kine on a database, and a function that kills it.
func startKine(t *testing.T, database string) (url string, kill func()) {
	t.Helper()
	program, err := kineProgram()
	harness.Must(t, err)
	address := fmt.Sprint("127.0.0.1:", harness.FreePort(t))
	kine := exec.Command(strings.TrimSpace(string(program)),
		"--endpoint="+database, "--listen-address="+address, "--metrics-bind-address=0", "--datastore-poll-interval=20ms")
	kine.Dir = t.TempDir()
	return "http://" + address, runUntilListening(t, kine, address, os.Kill)
}

// runUntilListening starts a server, which a signal ends with the test, or when stop is called.
func runUntilListening(t *testing.T, server *exec.Cmd, address string, signal os.Signal) (stop func()) {
	t.Helper()
	var output strings.Builder
	server.Stdout, server.Stderr = &output, &output
	harness.Must(t, server.Start())
	stop = sync.OnceFunc(func() {
		_ = server.Process.Signal(signal) // it may have ended by itself
		_ = server.Wait()
		if t.Failed() {
			t.Logf("%s said:\n%s", filepath.Base(server.Path), output.String())
		}
	})
	t.Cleanup(stop)
	harness.Eventually(t, func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			err = conn.Close()
		}
		return err
	})
	return stop
}

// onEachDatabase runs a test on SQLite, and on PostgreSQL if there is one. kines is how many can share the database.
func onEachDatabase(t *testing.T, test func(t *testing.T, database string, kines int)) {
	t.Run("SQLite", func(t *testing.T) {
		test(t, "sqlite://"+filepath.Join(t.TempDir(), "kine.db")+"?_journal_mode=WAL&_busy_timeout=30000&_synchronous=OFF&_txlock=immediate", 1)
	})
	t.Run("PostgreSQL", func(t *testing.T) { test(t, startPostgres(t), 2) })
}

func TestKineMeetsTheContract(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, database string, _ int) {
		url, _ := startKine(t, database)
		runContract(t, []string{url}, 7, 300)
	})
}

func TestReplicasOnKineAreLinearizableAndWatchesHaveNoGap(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, database string, kines int) {
		first, _ := startKine(t, database)
		second, kill := []string{first}, func() {}
		if kines > 1 {
			var own string
			own, kill = startKine(t, database)
			second = []string{own, first}
		}
		l := &load{replicas: [2]replica{start(t, onEtcd(first)), start(t, onEtcd(second...))}}
		l.live.Store(2)
		finish := l.start(t)
		l.awaitProgress(t)
		kill()
		l.awaitProgress(t)
		finish(l.storedHistory(t))
	})
}

func TestMigrateToKineAndBack(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, database string, _ int) {
		url, _ := startKine(t, database)
		dir, keys := stopped(t)
		o := moving(dir, url, keys)
		for _, o.Overwrite = range []bool{false, true} {
			_, err := migrate.ToEtcd(t.Context(), o)
			harness.Must(t, err)
		}
		r := start(t, onEtcd(url), keys, "--event-ttl=1s")
		r.expectSecret(t, "s")
		r.create(t, "deleted")
		harness.Must(t, r.configMaps().Delete(t.Context(), "deleted", metav1.DeleteOptions{}))
		r.create(t, "kept")
		events := r.CoreV1().Events("default")
		_, err := events.Create(t.Context(), &corev1.Event{ObjectMeta: named("brief")}, metav1.CreateOptions{})
		harness.Must(t, err)
		harness.Eventually(t, func() error {
			if _, err := events.Get(t.Context(), "brief", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				return fmt.Errorf("the Event gives %w", err)
			}
			return nil
		})
		harness.Must(t, r.Stop())

		back := t.TempDir()
		_, err = migrate.ToEmbedded(t.Context(), moving(back, url, keys))
		harness.Must(t, err)
		list, err := start(t, inDir(back), keys).configMaps().List(t.Context(), metav1.ListOptions{})
		harness.Must(t, err)
		if names := strings.Fields(namesOf(list)); !slices.Contains(names, "kept") || slices.Contains(names, "deleted") {
			t.Errorf("the data directory has %s", names)
		}
	})
}

// dropWrites makes PostgreSQL drop three rows in five, as it does one whose revision kine has filled in the meantime.
const dropWrites = `
CREATE SEQUENCE attempts;
CREATE FUNCTION drop_some() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN RETURN CASE WHEN nextval('attempts') % 5 < 3 THEN NULL ELSE NEW END; END $$;
CREATE TRIGGER drop_some BEFORE INSERT ON kine FOR EACH ROW WHEN (NEW.name LIKE '/registry/%') EXECUTE FUNCTION drop_some();`

func TestWritesThatKineDropsAreSentAgain(t *testing.T) {
	t.Parallel()
	database := startPostgres(t)
	url, _ := startKine(t, database)
	psql := exec.Command(filepath.Join(os.Getenv("KEELSON_POSTGRES_BIN"), "psql"), "--command="+dropWrites, database)
	if output, err := psql.CombinedOutput(); err != nil {
		t.Fatalf("psql: %v: %s", err, output)
	}
	dir, keys := stopped(t)
	o := moving(dir, url, keys)
	for _, o.Overwrite = range []bool{false, true} {
		_, err := migrate.ToEtcd(t.Context(), o)
		harness.Must(t, err)
	}
	r := start(t, onEtcd(url), keys)
	r.expectSecret(t, "s")
	for i := range 20 {
		name := fmt.Sprint("dropped-", i/2) // each is created once more after its deletion
		made := r.create(t, name)
		made.Data = map[string]string{"changed": "yes"}
		_, err := r.configMaps().Update(t.Context(), made, metav1.UpdateOptions{})
		harness.Must(t, err)
		harness.Must(t, r.configMaps().Delete(t.Context(), name, metav1.DeleteOptions{}))
		if _, err := r.configMaps().Get(t.Context(), name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			t.Fatalf("after its deletion, %s gives %v", name, err)
		}
	}
}
