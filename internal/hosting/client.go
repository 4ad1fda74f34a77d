package hosting

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/egress"
)

// A Client uses a host's API.
type Client struct {
	rest *rest.RESTClient
	host string
}

// NewClient returns a client of the host that a configuration leads to.
func NewClient(config *rest.Config) (*Client, error) {
	client, err := egress.NewRESTClient(config)
	return &Client{client, config.Host}, err
}

func (c *Client) request(method string) *rest.Request {
	return c.rest.Verb(method).AbsPath(strings.TrimSuffix(ClustersPath, "/clusters")).Resource("clusters")
}

// do returns a response's body, and decodes it too unless into is nil.
func (c *Client) do(ctx context.Context, r *rest.Request, into any) ([]byte, error) {
	result := r.Do(ctx)
	err := result.Error()
	if status, is := errors.AsType[*apierrors.StatusError](err); is && apierrors.IsNotFound(err) && !strings.HasPrefix(status.ErrStatus.Message, "clusters."+Group) {
		return nil, fmt.Errorf("%s is not a keelson host: use the admin.kubeconfig in the host's data directory, and not a cluster's", c.host)
	} else if err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	if into == nil {
		return body, nil
	}
	return body, json.Unmarshal(body, into)
}

// Create returns once a new cluster answers. It begins with a backup's objects, unless that is nil. If it cannot be made, it is deleted.
func (c *Client) Create(ctx context.Context, cluster *Cluster, backup io.Reader) error {
	cluster.SetGroupVersionKind(clusterKind())
	cluster.Spec.FromBackup = backup != nil
	body, err := json.Marshal(cluster)
	if err != nil {
		return err
	}
	if _, err := c.do(ctx, c.request("POST").SetHeader("Content-Type", "application/json").Body(body), cluster); err != nil {
		return err
	}
	if backup != nil {
		err = c.send(ctx, cluster.Name, backup)
	}
	if err == nil {
		err = c.await(ctx, cluster.Name, func(now *Cluster) bool {
			*cluster = *now
			return now.Status.Phase != "" || now.Status.Message != ""
		})
	}
	if err == nil && !cluster.exists() {
		err = fmt.Errorf("the cluster %s cannot be made: %s", cluster.Name, cluster.Status.Message)
	} else if err == nil || backup == nil {
		return err
	}
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return errors.Join(err, c.Delete(cleanup, cluster.Name))
}

func (c *Client) send(ctx context.Context, name string, backup io.Reader) error {
	part := make([]byte, 2<<20)
	for offset, last := 0, false; !last; {
		n, err := io.ReadFull(backup, part)
		last = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !last {
			return err
		}
		r := c.request("POST").Name(name).SubResource("backup").Param("offset", strconv.Itoa(offset)).Param("last", strconv.FormatBool(last))
		if _, err := c.do(ctx, r.SetHeader("Content-Type", "application/octet-stream").Body(part[:n]), nil); err != nil {
			return err
		}
		offset += n
	}
	return nil
}

// await reads a cluster until it is as wanted. It polls, since a right to one cluster by name is seldom a right to watch.
func (c *Client) await(ctx context.Context, name string, wanted func(*Cluster) bool) error {
	for pause := 2 * time.Millisecond; ; pause = min(pause*5/4, time.Second/4) {
		var cluster Cluster
		if _, err := c.do(ctx, c.request("GET").Name(name), &cluster); err != nil || wanted(&cluster) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// Kubeconfig returns an administrator's kubeconfig for a cluster.
func (c *Client) Kubeconfig(ctx context.Context, name string) ([]byte, error) {
	return c.do(ctx, c.request("GET").Name(name).SubResource("kubeconfig"), nil)
}

// Delete returns once a cluster and its data are gone.
func (c *Client) Delete(ctx context.Context, name string) error {
	var deleted Cluster
	if _, err := c.do(ctx, c.request("DELETE").Name(name), &deleted); err != nil {
		return err
	}
	err := c.await(ctx, name, func(now *Cluster) bool { return now.UID != deleted.UID })
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// List returns the clusters that a label selector matches, as JSON.
func (c *Client) List(ctx context.Context, selector string) ([]byte, error) {
	return c.do(ctx, c.request("GET").Param("labelSelector", selector).Param("pretty", "true"), nil)
}

// Table returns what kubectl would print of those clusters, the headings first.
func (c *Client) Table(ctx context.Context, selector string) ([][]string, error) {
	var table struct {
		ColumnDefinitions []metav1.TableColumnDefinition
		Rows              []struct{ Cells []string }
	}
	r := c.request("GET").Param("labelSelector", selector).Param("includeObject", "None").SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io")
	if _, err := c.do(ctx, r, &table); err != nil {
		return nil, err
	}
	rows := make([][]string, 1, 1+len(table.Rows))
	for _, column := range table.ColumnDefinitions {
		rows[0] = append(rows[0], strings.ToUpper(column.Name))
	}
	for _, row := range table.Rows {
		rows = append(rows, row.Cells)
	}
	return rows, nil
}
