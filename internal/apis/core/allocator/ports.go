package allocator

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"

	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

const portsName = "servicenodeports"

var errPortTaken = errors.New("provided port is already allocated")

// PortsResource returns the resource of the bitmap of node ports. It has no verbs, so it is not served.
func PortsResource() *resource.Resource {
	res := resource.Define(resource.Kind[*corev1.RangeAllocation]{
		Names:   resource.Names{GroupVersion: corev1.SchemeGroupVersion, Kind: "RangeAllocation", Plural: "rangeallocations"},
		Storage: resource.Storage{Collection: "ranges"},
	})
	res.Verbs = nil
	return res
}

// NodePorts returns the ports that a Service holds, each once.
func NodePorts(service *corev1.Service) sets.Set[int32] {
	ports := sets.New(service.Spec.HealthCheckNodePort)
	for _, port := range service.Spec.Ports {
		ports.Insert(port.NodePort)
	}
	return ports.Delete(0)
}

// Ports is the set of node ports in use, during one edit.
type Ports struct {
	span utilnet.PortRange
	// used has bit n set for the nth port of span.
	used big.Int
	// pretended lists what a dry run has taken. It is nil in a real one.
	pretended []int32
}

// EditPorts applies edit to the ports in use, all or nothing. It calls edit again if it loses a race.
func EditPorts(ctx context.Context, reg resource.Registry, span utilnet.PortRange, dryRun bool, edit func(*Ports) error) error {
	bitmaps := client.For[*corev1.RangeAllocation](reg).DryRun(dryRun)
	if bitmaps.Entry("", portsName) == nil {
		if dryRun {
			return edit(readPorts(&corev1.RangeAllocation{}, span, dryRun))
		}
		if err := reg.PutRecord(resource.Record{Resource: bitmaps.Resource(), Key: portsName, Object: bitmaps.Resource().New(), OnlyIfAbsent: true}); err != nil {
			return err
		}
	}
	_, err := bitmaps.Overwrite(ctx, "", portsName, func(bitmap *corev1.RangeAllocation) error {
		ports := readPorts(bitmap, span, dryRun)
		err := edit(ports)
		// kube-apiserver stores the bitmap without a name.
		bitmap.Name, bitmap.Range, bitmap.Data = portsName, span.String(), ports.used.Bytes()
		return err
	})
	return err
}

// ReleasePorts gives back node ports.
func ReleasePorts(ctx context.Context, reg resource.Registry, span utilnet.PortRange, ports sets.Set[int32]) error {
	if len(ports) == 0 {
		return nil
	}
	return EditPorts(ctx, reg, span, false, func(p *Ports) error {
		for port := range ports {
			p.mark(port, 0)
		}
		return nil
	})
}

// readPorts carries the bitmap over to span, if it was written for another range.
func readPorts(bitmap *corev1.RangeAllocation, span utilnet.PortRange, dryRun bool) *Ports {
	p := &Ports{span: span}
	if dryRun {
		p.pretended = []int32{}
	}
	p.used.SetBytes(bitmap.Data)
	if was, err := utilnet.ParsePortRange(bitmap.Range); err == nil && *was != span {
		old := &Ports{span: *was}
		old.used.SetBytes(bitmap.Data)
		p.used.SetInt64(0)
		for port := range old.all() {
			p.mark(port, 1)
		}
	}
	return p
}

func (p *Ports) has(port int32) bool {
	return p.span.Contains(int(port)) && p.used.Bit(int(port)-p.span.Base) == 1
}

func (p *Ports) mark(port int32, bit uint) {
	if p.span.Contains(int(port)) {
		p.used.SetBit(&p.used, int(port)-p.span.Base, bit)
	}
}

func (p *Ports) all() sets.Set[int32] {
	ports := sets.New[int32]()
	for i := range p.used.BitLen() {
		if p.used.Bit(i) == 1 {
			ports.Insert(int32(p.span.Base + i))
		}
	}
	return ports
}

// Take takes the given port. A dry run does not check that it is in range.
func (p *Ports) Take(port int32) error {
	switch {
	case p.has(port) || slices.Contains(p.pretended, port):
		return errPortTaken
	case p.pretended != nil:
		p.pretended = append(p.pretended, port)
	case !p.span.Contains(int(port)):
		return fmt.Errorf("provided port is not in the valid range. The range of valid ports is %s", p.span)
	default:
		p.mark(port, 1)
	}
	return nil
}

// TakeAny takes a free port. A dry run counts up from its last port, or else from beyond the usual range.
func (p *Ports) TakeAny() (int32, error) {
	if p.pretended != nil {
		port := int32(32769)
		if n := len(p.pretended); n > 0 {
			port = max(p.pretended[n-1], 0) + 1
		}
		for p.Take(port) != nil {
			port++
		}
		return port, nil
	}
	size := uint64(p.span.Size)
	for offset := range searchOrder(size, staticBand(size, 32, 128)) {
		if port := int32(p.span.Base) + int32(offset); p.Take(port) == nil {
			return port, nil
		}
	}
	return 0, errFull
}
