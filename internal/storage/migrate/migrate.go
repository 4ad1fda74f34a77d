// Package migrate copies everything between a data directory and etcd, while no server runs on either.
// It never changes the source.
package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/controllers/system"
	"github.com/keelson/keelson/internal/server"
	"github.com/keelson/keelson/internal/storage/etcd"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Options say what to move, and what may be given up for it.
type Options struct {
	// Config names the data directory, etcd and the encryption keys.
	Config server.Config
	// Overwrite replaces what the target has.
	Overwrite bool
	// SkipUnknown leaves behind what keelson does not serve. Otherwise that stops the migration.
	SkipUnknown bool
	// LowerVersions accepts an etcd whose revision cannot be raised to the data directory's.
	LowerVersions bool
	Progress      mvcc.Progress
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

const definitions = "apiextensions.k8s.io/customresourcedefinitions"

// choose returns the records to move, and describes the unknown, which begin with the given paths.
func (o Options) choose(stores *server.Offline, all []mvcc.Record, paths []string) (chosen []mvcc.Record, skipped string, err error) {
	defined, unknown := map[string]bool{}, map[string]int{}
	for _, record := range all {
		if record.Collection == definitions {
			plural, group, _ := strings.Cut(record.Entry.Key, ".")
			defined[group+"/"+plural] = true
		}
	}
	for _, path := range paths {
		folder, _, _ := strings.Cut(path, "/")
		unknown[folder]++
	}
	now := o.Config.Now().UnixNano()
	for _, record := range all {
		switch name, expires := record.Collection, record.Entry.Expires; {
		case name == system.PeersCollection, expires != 0 && expires <= now:
		case stores.Format.IsBuiltIn(name), defined[name]:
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
		return nil, "", fmt.Errorf("these are neither built-in objects of 1.34 nor those of a CustomResourceDefinition: %s; "+
			"add --skip-unknown to leave them behind", skipped)
	}
	return chosen, skipped, nil
}

// checkIdle fails if a server has announced itself in etcd. One that does not is noticed when it writes.
func checkIdle(ctx context.Context, remote *etcd.Remote) error {
	live, _, err := remote.Count(ctx, system.PeersCollection)
	if live > 0 {
		return fmt.Errorf("%w, by its record in %s: stop every server, and wait 15 s for any that was killed",
			etcd.ErrInUse, remote.Key(system.PeersCollection, ""))
	}
	return err
}
