// A binding to another Worker. The Host routes the request as it would a public one.
import { namedError } from "../host.js";

/**
 * @param {{ service: { fetch(request: Request): Promise<Response> } }} inner
 */
export default function (inner) {
  return {
    /**
     * @param {Request | string} input
     * @param {RequestInit} [init]
     * @returns {Promise<Response>}
     */
    async fetch(input, init) {
      // A redirect is the callee's answer: following it would send another host's URL back to it.
      const request = new Request(new Request(input, init), { redirect: "manual" });
      const response = await inner.service.fetch(request).catch((error) => {
        if (request.signal.aborted) throw error;
        return null;
      });
      if (response && !response.headers.has("Tako-Error")) return response;
      throw namedError("backend_unavailable", "the request could not be delivered to the Worker");
    },
  };
}
