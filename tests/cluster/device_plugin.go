// A device plugin that offers GPUs which do not exist, as many as a file on its node says.
//
// It speaks gRPC by hand, so that it builds with Go's standard library alone. The messages are those of
// k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1.
package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path"
	"slices"
	"time"
)

const (
	resourceName  = "nvidia.com/gpu"
	settingsFile  = "/var/lib/gpus/settings.json"
	socketFolder  = "/var/lib/kubelet/device-plugins/"
	ownSocket     = socketFolder + "gpus.sock"
	kubeletSocket = socketFolder + "kubelet.sock"
	pollInterval  = 500 * time.Millisecond
)

type settings struct {
	Healthy   int `json:"healthy"`
	Unhealthy int `json:"unhealthy"`
	// A real plugin needs a while to come back after its kubelet has started.
	DelaySeconds int `json:"delaySeconds"`
}

func main() {
	for {
		time.Sleep(time.Duration(readSettings().DelaySeconds) * time.Second)
		if err := serveUntilKubeletRestarts(); err != nil {
			log.Print(err)
			time.Sleep(pollInterval)
		}
	}
}

func readSettings() settings {
	text, err := os.ReadFile(settingsFile)
	if err != nil {
		log.Fatal(err)
	}
	var current settings
	if err := json.Unmarshal(text, &current); err != nil {
		log.Fatal(err)
	}
	return current
}

func serveUntilKubeletRestarts() error {
	// A socket may be left from before a reboot.
	os.Remove(ownSocket)
	listener, err := net.Listen("unix", ownSocket)
	if err != nil {
		return err
	}
	server := http.Server{Handler: http.HandlerFunc(answer), Protocols: plainHTTP2()}
	go server.Serve(listener)
	defer server.Close()

	if err := register(); err != nil {
		return err
	}
	// A kubelet that starts deletes every plugin's socket, to ask it to register again.
	for exists(ownSocket) {
		time.Sleep(pollInterval)
	}
	return nil
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

func register() error {
	client := http.Client{Transport: &http.Transport{Protocols: plainHTTP2(), DialContext: dialKubelet}}
	defer client.CloseIdleConnections()

	request := slices.Concat(textField(1, "v1beta1"), textField(2, path.Base(ownSocket)), textField(3, resourceName))
	url := "http://kubelet/v1beta1.Registration/Register"
	response, err := client.Post(url, "application/grpc", bytes.NewReader(frame(request)))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// The status is a trailer, so it comes after the body.
	io.Copy(io.Discard, response.Body)
	if response.Trailer.Get("Grpc-Status") != "0" {
		return fmt.Errorf("the kubelet refused the registration: %v %v", response.Header, response.Trailer)
	}
	return nil
}

func dialKubelet(context.Context, string, string) (net.Conn, error) {
	return net.Dial("unix", kubeletSocket)
}

func answer(response http.ResponseWriter, request *http.Request) {
	io.Copy(io.Discard, request.Body)
	response.Header().Set("Content-Type", "application/grpc")
	response.Header().Set("Trailer", "Grpc-Status")
	switch path.Base(request.URL.Path) {
	case "ListAndWatch":
		streamDevices(request.Context(), response)
	case "Allocate":
		// The kubelet asks for one container at a time, and that container needs nothing.
		response.Write(frame(field(1, nil)))
	default:
		response.Write(frame(nil))
	}
	response.Header().Set("Grpc-Status", "0")
}

// streamDevices sends the list of devices at once, and again whenever the settings change.
func streamDevices(call context.Context, response http.ResponseWriter) {
	var sent *settings
	for call.Err() == nil {
		current := readSettings()
		if sent == nil || *sent != current {
			response.Write(frame(deviceList(current)))
			http.NewResponseController(response).Flush()
			sent = &current
		}
		time.Sleep(pollInterval)
	}
}

func deviceList(current settings) []byte {
	var list []byte
	for index := range current.Healthy + current.Unhealthy {
		health := "Healthy"
		if index >= current.Healthy {
			health = "Unhealthy"
		}
		device := slices.Concat(textField(1, fmt.Sprintf("gpu-%d", index)), textField(2, health))
		list = append(list, field(1, device)...)
	}
	return list
}

func plainHTTP2() *http.Protocols {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &protocols
}

// frame wraps a message as gRPC does: a flag for compression, the length, and the message.
func frame(message []byte) []byte {
	const uncompressed = 0
	header := binary.BigEndian.AppendUint32([]byte{uncompressed}, uint32(len(message)))
	return append(header, message...)
}

// field encodes a protobuf field that holds a string or a message.
func field(number byte, value []byte) []byte {
	const lengthDelimited = 2
	header := binary.AppendUvarint([]byte{number<<3 | lengthDelimited}, uint64(len(value)))
	return append(header, value...)
}

func textField(number byte, text string) []byte {
	return field(number, []byte(text))
}
