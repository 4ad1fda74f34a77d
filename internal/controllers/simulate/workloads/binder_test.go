package workloads

import (
	"strings"
	"testing"
)

const claimSpec = `"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"2Gi"}}}`

func TestVolumeBinding(t *testing.T) {
	const claim = "persistentvolumeclaims a/data"
	volume := func(size string, spec ...string) string {
		spec = append(spec, `"accessModes":["ReadWriteOnce"],"csi":{"driver":"example.test","volumeHandle":"h"},"capacity":{"storage":"`+size+`"}`)
		return `"spec":{` + strings.Join(spec, ",") + `}`
	}
	claimWith := func(member string) string { return strings.Replace(claimSpec, "{", "{"+member+",", 1) }
	checkRules(t, map[string]func(*cluster){
		"the smallest that fits is bound, released and offered again": func(c *cluster) {
			for _, size := range []string{"1", "5", "9"} {
				c.Create("persistentvolumes v"+size, volume(size+"Gi"))
			}
			c.Create("persistentvolumes block", volume("2Gi", `"volumeMode":"Block"`))
			c.ExpectCount(4, "persistentvolumes ", `"phase":"Available"`)
			c.Create(claim, claimSpec)
			c.Expect(claim, `"volumeName":"v5"`, `bind-completed":"yes"`, `"phase":"Bound","accessModes":["ReadWriteOnce"],"capacity":{"storage":"5Gi"}`)
			c.Delete(claim, background)
			c.Expect("persistentvolumes v5", `"phase":"Released"`)
			setSpec(c, "persistentvolumes v5", `"claimRef":null`)
			c.Expect("persistentvolumes v5", `"phase":"Available"`)
		},
		"many claims get one volume each": func(c *cluster) {
			c.Fill(30, "persistentvolumeclaims a/c", claimSpec)
			c.Fill(29, "persistentvolumes v", volume("2Gi"))
			c.ExpectCount(29, "persistentvolumeclaims a/", `"phase":"Bound"`)
			c.ExpectCount(29, "persistentvolumes ", `"phase":"Bound"`)
		},
		"a claim that names its volume waits for it, and is lost without it": func(c *cluster) {
			c.Create(claim, claimWith(`"volumeName":"v"`))
			c.Create("persistentvolumes other", volume("2Gi"))
			c.Expect(claim, `"phase":"Pending"`)
			c.Create("persistentvolumes v", volume("2Gi"))
			c.Expect(claim, `"phase":"Bound"`, "!bound-by-controller")
			c.Delete("persistentvolumes v", background)
			c.Expect(claim, `"status":{"phase":"Lost"}`)
		},
		"one that waits for a consumer is left to the scheduler, and then to the provisioner": func(c *cluster) {
			c.Create("storageclasses late", `"provisioner":"example.test/disk","volumeBindingMode":"WaitForFirstConsumer"`)
			c.Create("persistentvolumes v", volume("2Gi", `"storageClassName":"late"`))
			c.Create(claim, claimWith(`"storageClassName":"late"`))
			expectEvent(c, "WaitForFirstConsumer", "waiting for first consumer to be created before binding")
			c.Patch(claim, `{"metadata":{"annotations":{"volume.kubernetes.io/selected-node":"n1"}}}`)
			c.Expect(claim, `"volume.kubernetes.io/storage-provisioner":"example.test/disk"`, `"phase":"Pending"`)
			setSpec(c, "persistentvolumes v", `"claimRef":{"namespace":"a","name":"data"}`)
			c.Expect(claim, `"phase":"Bound"`)
		},
		"a claim with no class gets a default that comes later": func(c *cluster) {
			c.Create(claim, claimSpec)
			expectEvent(c, "FailedBinding", "no persistent volumes available for this claim and no storage class is set")
			c.Create("storageclasses usual", `"metadata":{"annotations":{"storageclass.kubernetes.io/is-default-class":"true"}},"provisioner":"example.test/disk"`)
			c.Expect(claim, `"storageClassName":"usual"`)
		},
	})
}
