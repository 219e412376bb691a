package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by the script that builds release archives.
var release string

// version describes this build: its release or module version, its commit if that
// is known, and its toolchain and target.
func version() string {
	name, commit := release, ""
	if info, ok := debug.ReadBuildInfo(); ok {
		if name == "" {
			name = info.Main.Version
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = fmt.Sprintf(", commit %.12s", setting.Value)
			}
		}
	}
	return fmt.Sprintf("%s (%s, %s/%s%s)", name, runtime.Version(), runtime.GOOS, runtime.GOARCH, commit)
}
