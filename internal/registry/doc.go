// Package registry has the one implementation of each verb, which it runs for every resource against a store.
//
// Package resource gives the steps of a write, and package client is how the server itself calls the verbs.
// This is the only way to the store for authorization, admission and the controllers: they read
// entries, a [View] or a [Feed], so no second cache can fall behind.
package registry
