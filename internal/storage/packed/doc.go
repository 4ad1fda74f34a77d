// Package packed holds encoded objects as their differences from others.
//
// The Pods of one template differ in a few hundred bytes, and two revisions of one object in a few dozen.
// So a [Value] is a delta against a [Base], of which there are two kinds:
//
//   - A dictionary is the bytes of one object, compressed by themselves. Like objects of its collection share it.
//   - An anchor is an earlier revision of the same object, and is itself a delta against a dictionary.
//
// A value is thus at most two deltas away from a dictionary, however long its history, and unpacking it
// is little more than copying it. A [Packer] chooses the bases. Nothing here knows what the bytes mean.
package packed
