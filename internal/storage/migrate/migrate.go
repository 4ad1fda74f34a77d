// Package migrate copies everything between a data directory and etcd, while no server runs on either.
// It never changes the source.
package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/storage/encryption"
	"github.com/keelson/keelson/internal/storage/etcd"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Options say what to move, and what may be given up for it.
type Options struct {
	DataDir, EtcdPrefix string
	Now                 func() time.Time
	// Open loads the encryption keys, and prepares to speak to etcd. stored is the data directory's release, or 0.
	Open func(ctx context.Context, stored level.Release) (*Stores, error)
	// Overwrite replaces what the target has.
	Overwrite bool
	// SkipUnknown leaves behind what keelson does not serve. Otherwise that stops the migration.
	SkipUnknown bool
	// LowerVersions accepts an etcd whose revision cannot be raised to the data directory's.
	LowerVersions bool
	Progress      mvcc.Progress
}

// Stores is what a server reads and writes its stores with.
type Stores struct {
	Level   level.Level
	Keyring *encryption.Keyring
	// Format is without encryption, and Etcd has it with.
	Format etcd.Format
	Etcd   *etcd.Remote
	// IsBuiltIn reports whether a collection is that of a built-in resource.
	IsBuiltIn func(collection string) bool
	// Defined returns the collections of the custom resources whose definitions are among some records.
	Defined func([]mvcc.Record) map[string]bool
	// PeersCollection is where the servers that are running announce themselves.
	PeersCollection string
}

// Close disconnects from etcd and the KMS plugins.
func (stores *Stores) Close() {
	stores.Keyring.Close()
	_ = stores.Etcd.Close() // every write has been answered
}

// A Result says what was moved.
type Result struct {
	Objects int
	// Revision is the target's, and Before the source's.
	Revision, Before int64
	// Encrypted counts the encrypted objects by their key's description.
	Encrypted map[string]int
	// Skipped describes what was left behind, if anything was.
	Skipped string
	// Aside is the folder that has the data directory's former database, if it had one.
	Aside string
}

// choose returns the records to move, and describes the unknown, which begin with the given paths.
func (o Options) choose(stores *Stores, all []mvcc.Record, paths []string) (chosen []mvcc.Record, skipped string, err error) {
	defined, unknown := stores.Defined(all), map[string]int{}
	for _, path := range paths {
		folder, _, _ := strings.Cut(path, "/")
		unknown[folder]++
	}
	now := o.Now().UnixNano()
	for _, record := range all {
		switch name, expires := record.Collection, record.Entry.Expires; {
		case name == stores.PeersCollection, expires != 0 && expires <= now:
		case stores.IsBuiltIn(name), defined[name]:
			chosen = append(chosen, record)
		default:
			unknown[name]++
		}
	}
	var counts []string
	for _, name := range slices.Sorted(maps.Keys(unknown)) {
		counts = append(counts, fmt.Sprintf("%s (%d)", name, unknown[name]))
	}
	skipped = strings.Join(counts, ", ")
	if skipped != "" && !o.SkipUnknown {
		return nil, "", fmt.Errorf("these are neither built-in objects nor those of a CustomResourceDefinition: %s; "+
			"add --skip-unknown to leave them behind", skipped)
	}
	return chosen, skipped, nil
}

// checkIdle returns etcd's revision, and fails if a server has announced itself there. One that does not is noticed when it writes.
func (stores *Stores) checkIdle(ctx context.Context) (int64, error) {
	live, revision, err := stores.Etcd.Count(ctx, stores.PeersCollection)
	if live > 0 {
		return 0, fmt.Errorf("%w, by its record in %s: stop every server, and wait 15 s for any that was killed",
			etcd.ErrInUse, stores.Etcd.Key(stores.PeersCollection, ""))
	}
	return revision, err
}
