package engines

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

var seeds = flag.String("seeds", "1,2,3", "the seeds of the random incidents")

const (
	incidentsPerSeed = 30
	stepsPerIncident = 7
	// incidentsAtOnce is what two cores can play without making the webhook time out.
	incidentsAtOnce = 10
)

type deployer func(w way, t *testing.T, manifests standin.Manifests) *shop

func TestRandomIncidentsAreRecordedTruly(t *testing.T) {
	playIncidents(t, incidentsPerSeed, way.deploy, (*incident).outage)
}

func TestRandomIncidentsOnASpokeAreRecordedTrulyWithTheLinkCut(t *testing.T) {
	playIncidents(t, incidentsAtOnce, way.deployToSpoke, (*incident).linkIsCut)
}

// Every incident has an app of its own. Those of a group take their steps together, so that one outage strikes them all.
func playIncidents(t *testing.T, perSeed int, deploy deployer, outage func(*incident, *testing.T, meeting)) {
	onlyInFullSuite(t)
	ways := []way{argoCDClientSide, fluxPlain, argoCDServerSide, fluxForce, argoCDServerSideDiff}
	names := make([]string, perSeed)
	for i := range names {
		names[i] = fmt.Sprintf("%02d-%s", i, ways[i%len(ways)])
	}

	for text := range strings.SplitSeq(*seeds, ",") {
		seed, err := strconv.ParseUint(text, 10, 64)
		cluster.Must(t, err)
		t.Run("seed-"+text, func(t *testing.T) {
			outageAt := 2 + rand.New(rand.NewPCG(seed, incidentsPerSeed)).IntN(3)
			var played, truthful atomic.Int32
			for group := range slices.Chunk(names, incidentsAtOnce) {
				sideBySide(t, group, func(t *testing.T, name string, meet meeting) {
					played.Add(1)
					number := slices.Index(names, name)
					in := newIncident(t, ways[number%len(ways)], deploy, rand.New(rand.NewPCG(seed, uint64(number))))
					for step := range stepsPerIncident {
						if step == outageAt {
							outage(in, t, meet)
						} else {
							in.step(t)
						}
						in.waitUntilTrue(t)
					}
					time.Sleep(verdictDelay)
					cluster.Must(t, errors.Join(in.liveError(t), in.recordError(t)))
					truthful.Add(1)
				})
			}
			t.Logf("%d of %d incidents were recorded truly", truthful.Load(), played.Load())
		})
	}
}
