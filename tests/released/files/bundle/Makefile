# `make` builds liblayer.a and the example, and `make check` runs it.
# From another machine: make CC=<a compiler for aarch64> RUN=<an emulator>
CFLAGS ?= -O2
OBJECTS = layer.o layer_cpu.o \
	objects/layer_code0.o objects/layer_code1.o objects/layer_code2.o objects/layer_code3.o

all: liblayer.a example

liblayer.a: $(OBJECTS)
	rm -f $@
	$(AR) rcs $@ $(OBJECTS)

example: example.o $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ example.o $(OBJECTS) $(LDLIBS) -pthread -lm

layer.o layer_cpu.o example.o: layer.h
example.o: example.h

check: example
	$(RUN) ./example

clean:
	rm -f liblayer.a example example.o layer.o layer_cpu.o

.PHONY: all check clean
