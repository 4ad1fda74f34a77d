package hosting

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/host"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/storage/backup"
	"github.com/keelson/keelson/internal/storage/durable"
)

// serveKubeconfig answers with a new administrator's credential. It bears the caller's name, so that the cluster's history does.
func (f *fleet) serveKubeconfig(w http.ResponseWriter, call keelson.Call, c *Cluster) error {
	t, err := f.acquire(call.Request.Context(), c.Name)
	if err != nil {
		return err
	}
	defer t.leave()
	if t.cluster.UID != c.UID {
		return errNotFound(c.Name)
	}
	admin, err := t.plane.Authority.Current().CA.IssueClient(call.User.GetName(), user.SystemPrivilegedGroup)
	if err != nil {
		return err
	}
	connection := f.site.Connection()
	connection.Server = "https://" + call.Request.Host + Prefix + c.Name // the caller has reached the host by this name
	data, err := host.Kubeconfig(c.Name, c.Name+"-admin", connection, admin)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(data) // it fails only if the client is gone
	return nil
}

// receiveBackup takes a part of a backup, which begins at the parameter offset. With last=true it makes the cluster's
// database of all the parts. A part may be sent again, so a conflict on the object does no harm.
func (f *fleet) receiveBackup(call keelson.Call, c *Cluster) error {
	query := call.Request.URL.Query()
	offset, err := strconv.ParseInt(query.Get("offset"), 10, 64)
	limit := lower(c.Spec.Limits.bytes(), f.options.MaxBytes)
	switch {
	case query.Has("dryRun"):
		return apierrors.NewBadRequest("a backup cannot be sent as a dry run")
	case err != nil, offset < 0:
		return apierrors.NewBadRequest("the parameter offset must say where in the backup this part begins")
	case offset > limit-int64(len(call.Body)):
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the backup is larger than the cluster's limit of %d bytes", limit))
	}
	f.uploads.RLock()
	defer f.uploads.RUnlock()
	if current, _ := f.find(c.Name); current == nil || current.UID != c.UID {
		return errNotFound(c.Name)
	}
	if !c.Spec.FromBackup || c.Status.Phase != "" || f.hasDatabase(c) {
		return apierrors.NewBadRequest(fmt.Sprintf("the cluster %q is not waiting for a backup", c.Name))
	}
	if err := durable.MakeDirectory(f.directory(c)); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(f.directory(c), "incoming.backup"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(call.Body, offset)
	if err != nil || query.Get("last") != "true" {
		return errors.Join(err, file.Close())
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := restore(call, c, file, f.directory(c), limit); err != nil {
		return apierrors.NewBadRequest("the backup cannot be restored: " + err.Error())
	}
	f.queue.Add(keyOf(c.Name))
	return nil
}

func restore(call keelson.Call, c *Cluster, file *os.File, dir string, limit int64) error {
	archive, err := backup.NewReader(file)
	if err != nil {
		return err
	}
	stored, err := archive.Level.Release()
	if err != nil {
		return err
	}
	if wanted, _ := level.ParseRelease(c.Spec.KubernetesVersion); wanted < stored {
		return fmt.Errorf("it is of Kubernetes %s, and the cluster of %s", stored, wanted)
	}
	return host.RestoreTenant(call.Request.Context(), dir, archive, limit)
}
