package mvcc_test

import (
	"errors"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

func TestAForkCountsTheObjectsOfItsOrigin(t *testing.T) {
	origin := open(t, mvcc.Options{MaxObjects: 2})
	commit(t, origin, creation("a"))
	fork, err := origin.Fork(time.Now)
	if err != nil {
		t.Fatal(err)
	}
	defer fork.Close()
	commit(t, fork, creation("b"))
	if _, err := fork.Commit(creation("c")); !errors.Is(err, mvcc.ErrNoSpace) {
		t.Errorf("a third object gave %v", err)
	}
	if origin.Objects() != 1 || fork.Objects() != 2 {
		t.Errorf("the origin counts %d objects, and the fork %d", origin.Objects(), fork.Objects())
	}
}
