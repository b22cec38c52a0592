const RENEW_AFTER_DELETES = 256;

/**
 * A map of what is in flight, whose entries come and go with each request.
 * Once a Map has reached V8's old heap, so does every table that it later grows or shrinks into, and each discarded
 * table keeps its requests alive until a full collection. Starting a new Map now and then keeps them all young.
 */
export class InFlight<K, V> {
  #map = new Map<K, V>();
  #deletes = 0;

  get size(): number {
    return this.#map.size;
  }

  get(key: K): V | undefined {
    return this.#map.get(key);
  }

  has(key: K): boolean {
    return this.#map.has(key);
  }

  set(key: K, value: V): void {
    this.#map.set(key, value);
  }

  delete(key: K): boolean {
    const wasThere = this.#map.delete(key);
    if (++this.#deletes > RENEW_AFTER_DELETES + this.#map.size) {
      this.#map = new Map(this.#map);
      this.#deletes = 0;
    }
    return wasThere;
  }

  /** A copy, so that entries may go while it is walked. */
  keys(): K[] {
    return [...this.#map.keys()];
  }

  values(): V[] {
    return [...this.#map.values()];
  }
}
