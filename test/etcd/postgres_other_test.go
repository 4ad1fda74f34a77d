//go:build !unix

package etcd_test

import "testing"

func startPostgres(t *testing.T) string {
	t.Skip("the tests start PostgreSQL only on Unix")
	return ""
}
