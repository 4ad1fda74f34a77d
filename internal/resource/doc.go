// Package resource holds the declarations of API resources. It runs no verb and knows no server.
//
// A kind states its rules in a [Kind], and [Define] turns that into a [Resource]. Built-in kinds, custom resources
// and a program's own Go types are all declared so. Routes, discovery and OpenAPI derive from a [Set] of them.
//
// Package registry runs a write in these steps. The hooks are fields of [Kind] and [Subresource].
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
// The object is not locked during any step. An update that loses a race starts
// again from the stored object, so hooks may run more than once for one request.
package resource
