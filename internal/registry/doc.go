// Package registry holds the resource table and the one implementation of each verb.
//
// A kind declares its rules in a [Kind], and [Define] turns that into a row of
// the table, a [Resource]. Routes, discovery and OpenAPI paths derive from the
// rows. A [Registry] runs the verbs of every row against a store.
//
// A write takes these steps. The hooks are fields of [Kind] and [Facet].
//
//	decode, Default       the body, or the result of a patch
//	track fields          managedFields
//	Admission.Mutate
//	Authorize             whether the user may write this content, such as a role's rules
//	Begin                 side effects, such as allocating an address
//	PrepareCreate/Update  gated fields are dropped first; Generation follows
//	Validate/ValidateUpdate, Warn
//	Admission.Validate
//	Default, encode, store
//
// No lock is held during any step. An update that loses a race starts again
// from the stored object, so hooks may run more than once for one request.
package registry
