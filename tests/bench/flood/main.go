// Flood posts one review at a fixed rate, whatever becomes of the earlier ones, with the HTTP client and the
// timeout of an API server. It prints how many a second were admitted and how many were refused with 429.
package main

import (
	"bytes"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

func main() {
	rate := flag.Float64("rate", 100, "requests per second")
	warmUp := flag.Duration("warm-up", 12*time.Second, "how long the queues get to fill")
	length := flag.Duration("length", 20*time.Second, "how long to count after that")
	flag.Parse()
	url := flag.Arg(0)
	review, err := os.ReadFile(flag.Arg(1))
	if err != nil {
		log.Fatal(err)
	}
	transport := &http.Transport{
		TLSClientConfig:     &tls.Config{InsecureSkipVerify: true},
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 25,
	}
	client := &http.Client{Transport: transport, Timeout: 10 * time.Second}

	var admitted, shed, other atomic.Int64
	start := time.Now()
	post := func() {
		outcome := &other
		if response, err := client.Post(url, "application/json", bytes.NewReader(review)); err == nil {
			answer, _ := io.ReadAll(response.Body)
			response.Body.Close()
			if response.StatusCode == http.StatusTooManyRequests {
				outcome = &shed
			} else if bytes.Contains(answer, []byte(`"allowed":true`)) {
				outcome = &admitted
			}
		}
		if time.Since(start) > *warmUp {
			outcome.Add(1)
		}
	}
	for sent := 0.0; time.Since(start) < *warmUp+*length; sent++ {
		time.Sleep(time.Until(start.Add(time.Duration(sent / *rate * float64(time.Second)))))
		go post()
	}
	perSecond := func(count *atomic.Int64) float64 { return float64(count.Load()) / length.Seconds() }
	fmt.Printf("%.1f %.1f %.1f\n", perSecond(&admitted), perSecond(&shed), perSecond(&other))
}
