// Package settings reads the files of the guard's ConfigMap, and does without any part that is bad.
// A replica serves with the result, and a running guard vets an upgrade with it.
package settings

import (
	"crypto/x509"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"k8s.io/client-go/util/cert"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/admission/policy/modules"
	"gitonly.dev/gitonly/internal/protocol"
)

// The ConfigMap's keys.
const (
	ConfigFile   = protocol.ConfigFile
	ClientCAFile = "client-ca.crt"
)

// Files are the ConfigMap's data.
type Files map[string]string

// Settings are all that is usable in the files.
type Settings struct {
	// Config has only the policies that compile.
	Config *config.Config
	// PoliciesMissing is set if a module was left out.
	PoliciesMissing bool
	// ClientCAs is nil if callers need no certificate.
	ClientCAs *x509.CertPool
	Faults    []Fault
}

// Fault is a part that cannot be used.
type Fault struct {
	// Problem gives the file, the line and the cause, on one line.
	Problem string
	// Consequence says in whole sentences how the guard does without the part.
	Consequence string

	// identity stays the same when other settings move the part to another line.
	identity     string
	inConfigFile bool
}

func (f Fault) String() string { return f.Problem + ". " + f.Consequence }

// Read never fails. earlier is what a running replica has in force, or nil. Where a module, the client CA or the
// whole config file has gone bad, its earlier version stays, since doing without it would guard less.
func Read(files Files, earlier *Settings) *Settings {
	s := &Settings{}
	if s.readConfig(files, earlier) {
		s.compilePolicies(earlier)
	}
	s.readClientCA(files, earlier)
	for i := range s.Faults {
		s.Faults[i].Problem = protocol.Problem(s.Faults[i].Problem)
	}
	return s
}

const earlierStays = "The last good version stays in force, until this replica restarts."

var listIndex = regexp.MustCompile(`\.\d+\b`)

func (s *Settings) readConfig(files Files, earlier *Settings) (isNew bool) {
	content, present := files[ConfigFile]
	var faults []config.SettingError
	if s.Config, faults = config.Salvage([]byte(content)); !present {
		s.Faults = append(s.Faults, Fault{Problem: ConfigFile + " is missing", Consequence: "No replica can start.", identity: ConfigFile, inConfigFile: true})
	}
	for _, fault := range faults {
		s.Faults = append(s.Faults, Fault{
			Problem: ConfigFile + ": " + fault.Error(), Consequence: fault.Consequence, inConfigFile: true,
			identity: listIndex.ReplaceAllString(fault.Setting, "") + ": " + fault.Cause.Error(),
		})
	}
	if unusable := !present || len(faults) > 0 && faults[0].Setting == ""; unusable && earlier != nil {
		s.Config, s.PoliciesMissing, s.Faults[0].Consequence = earlier.Config, earlier.PoliciesMissing, earlierStays
		return false
	}
	return true
}

func (s *Settings) compilePolicies(earlier *Settings) {
	wanted := s.Config.Policies
	usable, faults := modules.Salvage(wanted)
	kept := map[string]bool{}
	if len(faults) > 0 && earlier != nil {
		usable, kept = withEarlierVersions(wanted, usable, earlier.Config.Policies)
	}
	s.Config.Policies, s.PoliciesMissing = usable, len(usable) < len(wanted)
	for _, fault := range faults {
		consequence := "The module is left out, and until it is mended no allow rule excuses a write."
		if kept[fault.File] {
			consequence = earlierStays
		} else if fault.File == "" {
			consequence = "The modules are left out."
		}
		s.Faults = append(s.Faults, Fault{
			Problem: "policies: " + fault.Error(), Consequence: consequence, identity: fault.File + ": " + fault.Cause,
		})
	}
}

// withEarlierVersions fills in for the modules that are wanted but not usable, if that costs none of the usable ones.
func withEarlierVersions(wanted, usable, earlier map[string]string) (all map[string]string, kept map[string]bool) {
	mixed := maps.Clone(usable)
	for name := range wanted {
		if _, good := usable[name]; !good && earlier[name] != "" {
			mixed[name] = earlier[name]
		}
	}
	mixed, _ = modules.Salvage(mixed)
	if slices.ContainsFunc(slices.Collect(maps.Keys(usable)), func(name string) bool { return mixed[name] == "" }) {
		return usable, nil
	}
	kept = map[string]bool{}
	for name := range mixed {
		kept[name] = usable[name] == ""
	}
	return mixed, kept
}

func (s *Settings) readClientCA(files Files, earlier *Settings) {
	bundle, wanted := files[ClientCAFile]
	if !wanted {
		return
	}
	var err error
	if s.ClientCAs, err = cert.NewPoolFromBytes([]byte(bundle)); err == nil {
		return
	}
	// Refusing every caller would refuse the API server too.
	fault := Fault{Problem: fmt.Sprintf("%s: tls.clientCA: %v", ClientCAFile, err), Consequence: "Callers need no certificate.", identity: ClientCAFile}
	if earlier != nil && earlier.ClientCAs != nil {
		s.ClientCAs, fault.Consequence = earlier.ClientCAs, earlierStays
	}
	s.Faults = append(s.Faults, fault)
}
