package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestInfoShowsSettingsAndNeverTheSecret(t *testing.T) {
	t.Setenv("WEFT_PORTS", "7000-7099")
	t.Setenv("WEFT_SECRET", "swordfish")
	status, out, errs := runWeft(t, "info")
	if status != 0 || !regexp.MustCompile(`(?m)^WEFT_PORTS +7000-7099$`).MatchString(out) || strings.Contains(out, "swordfish") {
		t.Errorf("status %d, output:\n%s%s", status, out, errs)
	}
}

func TestInfoNamesABadSetting(t *testing.T) {
	t.Setenv("WEFT_PORTS", "many")
	if status, _, errs := runWeft(t, "info"); status == 0 || !strings.Contains(errs, `WEFT_PORTS is "many"`) {
		t.Errorf("status %d, errors: %s", status, errs)
	}
}

func TestInfoUnderALauncherShowsEachPair(t *testing.T) {
	status, out, errs := runWeft(t, "run", "-n", "3", "--fake-hosts", "2", self(t), "info")
	for _, pair := range []string{`0 +\S+ +1 +shm +-`, `0 +\S+ +2 +tcp +127\.0\.0\.1:\d+`, `1 +\S+ +2 +tcp +127\.0\.0\.1:\d+`} {
		if status != 0 || !regexp.MustCompile(`(?m)^`+pair+`$`).MatchString(out) {
			t.Fatalf("status %d, and no line like %q in:\n%s%s", status, pair, out, errs)
		}
	}
}

func TestVersionNamesTheToolchain(t *testing.T) {
	if status, out, _ := runWeft(t, "--version"); status != 0 || !regexp.MustCompile(`^weft .*\(go1\.`).MatchString(out) {
		t.Errorf("status %d, output %q", status, out)
	}
}
