// Command demo shows the guard at work on a real API server. With -up, it leaves the cluster to you.
package main

import (
	"flag"
	"os"

	"gitonly.dev/gitonly/test/cluster"
)

func main() {
	up := flag.Bool("up", false, "skip the story, print kubeconfigs, and stay up until Ctrl-C")
	flag.Parse()
	os.Exit(cluster.Main(func(t cluster.T) int {
		s := newStage(t, os.Stdout)
		if *up {
			s.stayUp()
		} else {
			s.tellStory()
		}
		return 0
	}))
}
