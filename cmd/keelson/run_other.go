//go:build !unix

package main

import "os"

func passedSignals() []os.Signal { return []os.Signal{os.Interrupt} }
