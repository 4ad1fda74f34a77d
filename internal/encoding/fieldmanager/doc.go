// Package fieldmanager computes managedFields for the usual write, from the objects' JSON.
//
// The upstream field manager walks both objects whole, by reflection, and decodes
// and encodes every manager's set. Here equal text is equal content, so a diff
// passes over all that did not change, and sets are edited as text.
//
// A [Tracker] gives exactly the upstream result, or declines. It declines all that
// is rare: objects that do not fit their schema, repeated list keys, keys that
// need escapes, managers of another API version, too many managers, and an
// apply that conflicts, reorders a list or gives up a field.
//
// Documents must be compact JSON that has one spelling for each scalar, as
// encoding/json writes it. They must not repeat a key, or have managedFields.
package fieldmanager
