//go:build !linux

package main

type programPages struct{}

func (*programPages) release() {}
func (*programPages) tidy()    {}
