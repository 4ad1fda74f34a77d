package core_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

// switched: VolumeAttributesClass
func TestClaimWithoutAttributesClasses(t *testing.T) {
	ruletest.Table{
		Level: "VolumeAttributesClass=false",
		Object: `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}, volumeAttributesClassName: a}}`,
		Cases: []ruletest.Case{
			{
				Name: "a new class is dropped",
				Show: "spec.volumeAttributesClassName",
				Want: []string{"spec.volumeAttributesClassName = null"},
			},
			{
				Name:     "a stored one stays",
				StoredAt: "1.34",
				Stored:   `{}`,
				Show:     "spec.volumeAttributesClassName",
				Want:     []string{`spec.volumeAttributesClassName = "a"`},
			},
			{
				Name:         "and cannot change",
				StoredAt:     "1.34",
				Stored:       `{}`,
				StoredStatus: `{phase: Bound}`,
				Patch:        `{spec: {volumeAttributesClassName: b}}`,
				Want:         []string{"spec.volumeAttributesClassName: Forbidden"},
			},
			{
				Name:        "nor become current",
				StoredAt:    "1.34",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{status: {currentVolumeAttributesClassName: a}}`,
				Show:        "status.currentVolumeAttributesClassName",
				Want:        []string{"status.currentVolumeAttributesClassName = null"},
			},
		},
	}.Run(t)
}

func TestVolumeWithoutAttributesClasses(t *testing.T) {
	ruletest.Table{
		Level: "VolumeAttributesClass=false",
		Object: `{apiVersion: v1, kind: PersistentVolume, metadata: {name: a},
			spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1}, csi: {driver: a, volumeHandle: a}, volumeAttributesClassName: a}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{Name: "a new class is dropped", Show: "volumeAttributesClassName", Want: []string{"volumeAttributesClassName = null"}},
			{
				Name:     "a stored one cannot change",
				StoredAt: "1.34",
				Stored:   `{}`,
				Patch:    `{volumeAttributesClassName: b}`,
				Want:     []string{"spec.volumeAttributesClassName: Forbidden"},
			},
		},
	}.Run(t)
}
