define void @multiply(ptr %p0, i64 %p1, ptr %p2, i64 %p3, ptr %p4, i64 %p5, i64 %p6, i64 %p7, i64 %p8, i64 %p9, ptr %p10) nounwind  "frame-pointer"="none" "tune-cpu"="neoverse-n1" {
entry:
%v1 = sub i64 %p7, 1
%v2 = udiv i64 %v1, 16
br label %b3
b3:
%v5 = phi i64 [0, %entry], [%v509, %b26]
%v6 = udiv i64 %v5, 16
%v7 = call i64 @llvm.smin(i64 %v6, i64 %v2)
%v8 = mul i64 %v7, %p3
%v9 = getelementptr i8, ptr %p2, i64 %v8
%v10 = add i64 %v6, 1
%v11 = call i64 @llvm.smin(i64 %v10, i64 %v2)
%v12 = mul i64 %v11, %p3
%v13 = getelementptr i8, ptr %p2, i64 %v12
%v14 = add i64 %v6, 2
%v15 = call i64 @llvm.smin(i64 %v14, i64 %v2)
%v16 = mul i64 %v15, %p3
%v17 = getelementptr i8, ptr %p2, i64 %v16
%v18 = add i64 %v6, 3
%v19 = call i64 @llvm.smin(i64 %v18, i64 %v2)
%v20 = mul i64 %v19, %p3
%v21 = getelementptr i8, ptr %p2, i64 %v20
%v22 = and i64 %p6, -1
%v23 = udiv i64 %v22, 1
%v24 = mul i64 %v23, 1
%v27 = icmp slt i64 0, %v24
br i1 %v27, label %b25, label %b26
b25:
%v28 = phi i64 [0, %b3], [%v504, %b503]
%v29 = mul i64 %v28, %p1
%v30 = getelementptr i8, ptr %p0, i64 %v29
%v31 = mul i64 %v28, %p5
%v32 = mul i64 %v5, 4
%v33 = add i64 %v31, %v32
%v34 = getelementptr i8, ptr %p4, i64 %v33
%v35 = icmp ne i64 %p9, 0
br label %b36
b36:
%v38 = phi i64 [0, %b25], [%v448, %b36]
%v39 = phi <4 x i32> [splat (i32 0), %b25], [%v359, %b36]
%v40 = phi <4 x i32> [splat (i32 0), %b25], [%v363, %b36]
%v41 = phi <4 x i32> [splat (i32 0), %b25], [%v371, %b36]
%v42 = phi <4 x i32> [splat (i32 0), %b25], [%v375, %b36]
%v43 = phi <4 x i32> [splat (i32 0), %b25], [%v383, %b36]
%v44 = phi <4 x i32> [splat (i32 0), %b25], [%v387, %b36]
%v45 = phi <4 x i32> [splat (i32 0), %b25], [%v395, %b36]
%v46 = phi <4 x i32> [splat (i32 0), %b25], [%v399, %b36]
%v47 = phi <4 x i32> [splat (i32 0), %b25], [%v407, %b36]
%v48 = phi <4 x i32> [splat (i32 0), %b25], [%v411, %b36]
%v49 = phi <4 x i32> [splat (i32 0), %b25], [%v419, %b36]
%v50 = phi <4 x i32> [splat (i32 0), %b25], [%v423, %b36]
%v51 = phi <4 x i32> [splat (i32 0), %b25], [%v431, %b36]
%v52 = phi <4 x i32> [splat (i32 0), %b25], [%v435, %b36]
%v53 = phi <4 x i32> [splat (i32 0), %b25], [%v443, %b36]
%v54 = phi <4 x i32> [splat (i32 0), %b25], [%v447, %b36]
%v55 = mul i64 %v38, 1
%v56 = getelementptr i8, ptr %v30, i64 %v55
%v57 = mul i64 %v38, 16
%v58 = getelementptr i8, ptr %v9, i64 %v57
%v59 = mul i64 %v38, 16
%v60 = getelementptr i8, ptr %v13, i64 %v59
%v61 = mul i64 %v38, 16
%v62 = getelementptr i8, ptr %v17, i64 %v61
%v63 = mul i64 %v38, 16
%v64 = getelementptr i8, ptr %v21, i64 %v63
%v65 = mul i64 %p1, 0
%v66 = getelementptr i8, ptr %v56, i64 %v65
%v67 = load <4 x i32>, ptr %v66, align 1
%v68 = load <16 x i8>, ptr %v58, align 1
%v69 = getelementptr i8, ptr %v58, i64 16
%v70 = load <16 x i8>, ptr %v69, align 1
%v71 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v72 = bitcast <4 x i32> %v71 to <16 x i8>
%v73 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v39, <16 x i8> %v68, <16 x i8> %v72)
%v74 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v73)
%v75 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v76 = bitcast <4 x i32> %v75 to <16 x i8>
%v77 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v40, <16 x i8> %v70, <16 x i8> %v76)
%v78 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v77)
%v79 = getelementptr i8, ptr %v58, i64 32
%v80 = load <16 x i8>, ptr %v79, align 1
%v81 = getelementptr i8, ptr %v58, i64 48
%v82 = load <16 x i8>, ptr %v81, align 1
%v83 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v84 = bitcast <4 x i32> %v83 to <16 x i8>
%v85 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v41, <16 x i8> %v80, <16 x i8> %v84)
%v86 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v85)
%v87 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v88 = bitcast <4 x i32> %v87 to <16 x i8>
%v89 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v42, <16 x i8> %v82, <16 x i8> %v88)
%v90 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v89)
%v91 = load <16 x i8>, ptr %v60, align 1
%v92 = getelementptr i8, ptr %v60, i64 16
%v93 = load <16 x i8>, ptr %v92, align 1
%v94 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v95 = bitcast <4 x i32> %v94 to <16 x i8>
%v96 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v43, <16 x i8> %v91, <16 x i8> %v95)
%v97 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v96)
%v98 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v99 = bitcast <4 x i32> %v98 to <16 x i8>
%v100 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v44, <16 x i8> %v93, <16 x i8> %v99)
%v101 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v100)
%v102 = getelementptr i8, ptr %v60, i64 32
%v103 = load <16 x i8>, ptr %v102, align 1
%v104 = getelementptr i8, ptr %v60, i64 48
%v105 = load <16 x i8>, ptr %v104, align 1
%v106 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v107 = bitcast <4 x i32> %v106 to <16 x i8>
%v108 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v45, <16 x i8> %v103, <16 x i8> %v107)
%v109 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v108)
%v110 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v111 = bitcast <4 x i32> %v110 to <16 x i8>
%v112 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v46, <16 x i8> %v105, <16 x i8> %v111)
%v113 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v112)
%v114 = load <16 x i8>, ptr %v62, align 1
%v115 = getelementptr i8, ptr %v62, i64 16
%v116 = load <16 x i8>, ptr %v115, align 1
%v117 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v118 = bitcast <4 x i32> %v117 to <16 x i8>
%v119 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v47, <16 x i8> %v114, <16 x i8> %v118)
%v120 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v119)
%v121 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v122 = bitcast <4 x i32> %v121 to <16 x i8>
%v123 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v48, <16 x i8> %v116, <16 x i8> %v122)
%v124 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v123)
%v125 = getelementptr i8, ptr %v62, i64 32
%v126 = load <16 x i8>, ptr %v125, align 1
%v127 = getelementptr i8, ptr %v62, i64 48
%v128 = load <16 x i8>, ptr %v127, align 1
%v129 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v130 = bitcast <4 x i32> %v129 to <16 x i8>
%v131 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v49, <16 x i8> %v126, <16 x i8> %v130)
%v132 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v131)
%v133 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v134 = bitcast <4 x i32> %v133 to <16 x i8>
%v135 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v50, <16 x i8> %v128, <16 x i8> %v134)
%v136 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v135)
%v137 = load <16 x i8>, ptr %v64, align 1
%v138 = getelementptr i8, ptr %v64, i64 16
%v139 = load <16 x i8>, ptr %v138, align 1
%v140 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v141 = bitcast <4 x i32> %v140 to <16 x i8>
%v142 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v51, <16 x i8> %v137, <16 x i8> %v141)
%v143 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v142)
%v144 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v145 = bitcast <4 x i32> %v144 to <16 x i8>
%v146 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v52, <16 x i8> %v139, <16 x i8> %v145)
%v147 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v146)
%v148 = getelementptr i8, ptr %v64, i64 32
%v149 = load <16 x i8>, ptr %v148, align 1
%v150 = getelementptr i8, ptr %v64, i64 48
%v151 = load <16 x i8>, ptr %v150, align 1
%v152 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v153 = bitcast <4 x i32> %v152 to <16 x i8>
%v154 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v53, <16 x i8> %v149, <16 x i8> %v153)
%v155 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v154)
%v156 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 0, i32 0, i32 0, i32 0>
%v157 = bitcast <4 x i32> %v156 to <16 x i8>
%v158 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v54, <16 x i8> %v151, <16 x i8> %v157)
%v159 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v158)
%v160 = getelementptr i8, ptr %v58, i64 64
%v161 = load <16 x i8>, ptr %v160, align 1
%v162 = getelementptr i8, ptr %v58, i64 80
%v163 = load <16 x i8>, ptr %v162, align 1
%v164 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v165 = bitcast <4 x i32> %v164 to <16 x i8>
%v166 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v74, <16 x i8> %v161, <16 x i8> %v165)
%v167 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v166)
%v168 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v169 = bitcast <4 x i32> %v168 to <16 x i8>
%v170 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v78, <16 x i8> %v163, <16 x i8> %v169)
%v171 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v170)
%v172 = getelementptr i8, ptr %v58, i64 96
%v173 = load <16 x i8>, ptr %v172, align 1
%v174 = getelementptr i8, ptr %v58, i64 112
%v175 = load <16 x i8>, ptr %v174, align 1
%v176 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v177 = bitcast <4 x i32> %v176 to <16 x i8>
%v178 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v86, <16 x i8> %v173, <16 x i8> %v177)
%v179 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v178)
%v180 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v181 = bitcast <4 x i32> %v180 to <16 x i8>
%v182 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v90, <16 x i8> %v175, <16 x i8> %v181)
%v183 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v182)
%v184 = getelementptr i8, ptr %v60, i64 64
%v185 = load <16 x i8>, ptr %v184, align 1
%v186 = getelementptr i8, ptr %v60, i64 80
%v187 = load <16 x i8>, ptr %v186, align 1
%v188 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v189 = bitcast <4 x i32> %v188 to <16 x i8>
%v190 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v97, <16 x i8> %v185, <16 x i8> %v189)
%v191 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v190)
%v192 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v193 = bitcast <4 x i32> %v192 to <16 x i8>
%v194 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v101, <16 x i8> %v187, <16 x i8> %v193)
%v195 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v194)
%v196 = getelementptr i8, ptr %v60, i64 96
%v197 = load <16 x i8>, ptr %v196, align 1
%v198 = getelementptr i8, ptr %v60, i64 112
%v199 = load <16 x i8>, ptr %v198, align 1
%v200 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v201 = bitcast <4 x i32> %v200 to <16 x i8>
%v202 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v109, <16 x i8> %v197, <16 x i8> %v201)
%v203 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v202)
%v204 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v205 = bitcast <4 x i32> %v204 to <16 x i8>
%v206 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v113, <16 x i8> %v199, <16 x i8> %v205)
%v207 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v206)
%v208 = getelementptr i8, ptr %v62, i64 64
%v209 = load <16 x i8>, ptr %v208, align 1
%v210 = getelementptr i8, ptr %v62, i64 80
%v211 = load <16 x i8>, ptr %v210, align 1
%v212 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v213 = bitcast <4 x i32> %v212 to <16 x i8>
%v214 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v120, <16 x i8> %v209, <16 x i8> %v213)
%v215 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v214)
%v216 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v217 = bitcast <4 x i32> %v216 to <16 x i8>
%v218 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v124, <16 x i8> %v211, <16 x i8> %v217)
%v219 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v218)
%v220 = getelementptr i8, ptr %v62, i64 96
%v221 = load <16 x i8>, ptr %v220, align 1
%v222 = getelementptr i8, ptr %v62, i64 112
%v223 = load <16 x i8>, ptr %v222, align 1
%v224 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v225 = bitcast <4 x i32> %v224 to <16 x i8>
%v226 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v132, <16 x i8> %v221, <16 x i8> %v225)
%v227 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v226)
%v228 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v229 = bitcast <4 x i32> %v228 to <16 x i8>
%v230 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v136, <16 x i8> %v223, <16 x i8> %v229)
%v231 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v230)
%v232 = getelementptr i8, ptr %v64, i64 64
%v233 = load <16 x i8>, ptr %v232, align 1
%v234 = getelementptr i8, ptr %v64, i64 80
%v235 = load <16 x i8>, ptr %v234, align 1
%v236 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v237 = bitcast <4 x i32> %v236 to <16 x i8>
%v238 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v143, <16 x i8> %v233, <16 x i8> %v237)
%v239 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v238)
%v240 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v241 = bitcast <4 x i32> %v240 to <16 x i8>
%v242 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v147, <16 x i8> %v235, <16 x i8> %v241)
%v243 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v242)
%v244 = getelementptr i8, ptr %v64, i64 96
%v245 = load <16 x i8>, ptr %v244, align 1
%v246 = getelementptr i8, ptr %v64, i64 112
%v247 = load <16 x i8>, ptr %v246, align 1
%v248 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v249 = bitcast <4 x i32> %v248 to <16 x i8>
%v250 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v155, <16 x i8> %v245, <16 x i8> %v249)
%v251 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v250)
%v252 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 1, i32 1, i32 1, i32 1>
%v253 = bitcast <4 x i32> %v252 to <16 x i8>
%v254 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v159, <16 x i8> %v247, <16 x i8> %v253)
%v255 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v254)
%v256 = getelementptr i8, ptr %v58, i64 128
%v257 = load <16 x i8>, ptr %v256, align 1
%v258 = getelementptr i8, ptr %v58, i64 144
%v259 = load <16 x i8>, ptr %v258, align 1
%v260 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v261 = bitcast <4 x i32> %v260 to <16 x i8>
%v262 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v167, <16 x i8> %v257, <16 x i8> %v261)
%v263 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v262)
%v264 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v265 = bitcast <4 x i32> %v264 to <16 x i8>
%v266 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v171, <16 x i8> %v259, <16 x i8> %v265)
%v267 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v266)
%v268 = getelementptr i8, ptr %v58, i64 160
%v269 = load <16 x i8>, ptr %v268, align 1
%v270 = getelementptr i8, ptr %v58, i64 176
%v271 = load <16 x i8>, ptr %v270, align 1
%v272 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v273 = bitcast <4 x i32> %v272 to <16 x i8>
%v274 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v179, <16 x i8> %v269, <16 x i8> %v273)
%v275 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v274)
%v276 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v277 = bitcast <4 x i32> %v276 to <16 x i8>
%v278 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v183, <16 x i8> %v271, <16 x i8> %v277)
%v279 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v278)
%v280 = getelementptr i8, ptr %v60, i64 128
%v281 = load <16 x i8>, ptr %v280, align 1
%v282 = getelementptr i8, ptr %v60, i64 144
%v283 = load <16 x i8>, ptr %v282, align 1
%v284 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v285 = bitcast <4 x i32> %v284 to <16 x i8>
%v286 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v191, <16 x i8> %v281, <16 x i8> %v285)
%v287 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v286)
%v288 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v289 = bitcast <4 x i32> %v288 to <16 x i8>
%v290 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v195, <16 x i8> %v283, <16 x i8> %v289)
%v291 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v290)
%v292 = getelementptr i8, ptr %v60, i64 160
%v293 = load <16 x i8>, ptr %v292, align 1
%v294 = getelementptr i8, ptr %v60, i64 176
%v295 = load <16 x i8>, ptr %v294, align 1
%v296 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v297 = bitcast <4 x i32> %v296 to <16 x i8>
%v298 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v203, <16 x i8> %v293, <16 x i8> %v297)
%v299 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v298)
%v300 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v301 = bitcast <4 x i32> %v300 to <16 x i8>
%v302 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v207, <16 x i8> %v295, <16 x i8> %v301)
%v303 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v302)
%v304 = getelementptr i8, ptr %v62, i64 128
%v305 = load <16 x i8>, ptr %v304, align 1
%v306 = getelementptr i8, ptr %v62, i64 144
%v307 = load <16 x i8>, ptr %v306, align 1
%v308 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v309 = bitcast <4 x i32> %v308 to <16 x i8>
%v310 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v215, <16 x i8> %v305, <16 x i8> %v309)
%v311 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v310)
%v312 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v313 = bitcast <4 x i32> %v312 to <16 x i8>
%v314 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v219, <16 x i8> %v307, <16 x i8> %v313)
%v315 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v314)
%v316 = getelementptr i8, ptr %v62, i64 160
%v317 = load <16 x i8>, ptr %v316, align 1
%v318 = getelementptr i8, ptr %v62, i64 176
%v319 = load <16 x i8>, ptr %v318, align 1
%v320 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v321 = bitcast <4 x i32> %v320 to <16 x i8>
%v322 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v227, <16 x i8> %v317, <16 x i8> %v321)
%v323 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v322)
%v324 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v325 = bitcast <4 x i32> %v324 to <16 x i8>
%v326 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v231, <16 x i8> %v319, <16 x i8> %v325)
%v327 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v326)
%v328 = getelementptr i8, ptr %v64, i64 128
%v329 = load <16 x i8>, ptr %v328, align 1
%v330 = getelementptr i8, ptr %v64, i64 144
%v331 = load <16 x i8>, ptr %v330, align 1
%v332 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v333 = bitcast <4 x i32> %v332 to <16 x i8>
%v334 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v239, <16 x i8> %v329, <16 x i8> %v333)
%v335 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v334)
%v336 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v337 = bitcast <4 x i32> %v336 to <16 x i8>
%v338 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v243, <16 x i8> %v331, <16 x i8> %v337)
%v339 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v338)
%v340 = getelementptr i8, ptr %v64, i64 160
%v341 = load <16 x i8>, ptr %v340, align 1
%v342 = getelementptr i8, ptr %v64, i64 176
%v343 = load <16 x i8>, ptr %v342, align 1
%v344 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v345 = bitcast <4 x i32> %v344 to <16 x i8>
%v346 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v251, <16 x i8> %v341, <16 x i8> %v345)
%v347 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v346)
%v348 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 2, i32 2, i32 2, i32 2>
%v349 = bitcast <4 x i32> %v348 to <16 x i8>
%v350 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v255, <16 x i8> %v343, <16 x i8> %v349)
%v351 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v350)
%v352 = getelementptr i8, ptr %v58, i64 192
%v353 = load <16 x i8>, ptr %v352, align 1
%v354 = getelementptr i8, ptr %v58, i64 208
%v355 = load <16 x i8>, ptr %v354, align 1
%v356 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v357 = bitcast <4 x i32> %v356 to <16 x i8>
%v358 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v263, <16 x i8> %v353, <16 x i8> %v357)
%v359 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v358)
%v360 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v361 = bitcast <4 x i32> %v360 to <16 x i8>
%v362 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v267, <16 x i8> %v355, <16 x i8> %v361)
%v363 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v362)
%v364 = getelementptr i8, ptr %v58, i64 224
%v365 = load <16 x i8>, ptr %v364, align 1
%v366 = getelementptr i8, ptr %v58, i64 240
%v367 = load <16 x i8>, ptr %v366, align 1
%v368 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v369 = bitcast <4 x i32> %v368 to <16 x i8>
%v370 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v275, <16 x i8> %v365, <16 x i8> %v369)
%v371 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v370)
%v372 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v373 = bitcast <4 x i32> %v372 to <16 x i8>
%v374 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v279, <16 x i8> %v367, <16 x i8> %v373)
%v375 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v374)
%v376 = getelementptr i8, ptr %v60, i64 192
%v377 = load <16 x i8>, ptr %v376, align 1
%v378 = getelementptr i8, ptr %v60, i64 208
%v379 = load <16 x i8>, ptr %v378, align 1
%v380 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v381 = bitcast <4 x i32> %v380 to <16 x i8>
%v382 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v287, <16 x i8> %v377, <16 x i8> %v381)
%v383 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v382)
%v384 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v385 = bitcast <4 x i32> %v384 to <16 x i8>
%v386 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v291, <16 x i8> %v379, <16 x i8> %v385)
%v387 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v386)
%v388 = getelementptr i8, ptr %v60, i64 224
%v389 = load <16 x i8>, ptr %v388, align 1
%v390 = getelementptr i8, ptr %v60, i64 240
%v391 = load <16 x i8>, ptr %v390, align 1
%v392 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v393 = bitcast <4 x i32> %v392 to <16 x i8>
%v394 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v299, <16 x i8> %v389, <16 x i8> %v393)
%v395 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v394)
%v396 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v397 = bitcast <4 x i32> %v396 to <16 x i8>
%v398 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v303, <16 x i8> %v391, <16 x i8> %v397)
%v399 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v398)
%v400 = getelementptr i8, ptr %v62, i64 192
%v401 = load <16 x i8>, ptr %v400, align 1
%v402 = getelementptr i8, ptr %v62, i64 208
%v403 = load <16 x i8>, ptr %v402, align 1
%v404 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v405 = bitcast <4 x i32> %v404 to <16 x i8>
%v406 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v311, <16 x i8> %v401, <16 x i8> %v405)
%v407 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v406)
%v408 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v409 = bitcast <4 x i32> %v408 to <16 x i8>
%v410 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v315, <16 x i8> %v403, <16 x i8> %v409)
%v411 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v410)
%v412 = getelementptr i8, ptr %v62, i64 224
%v413 = load <16 x i8>, ptr %v412, align 1
%v414 = getelementptr i8, ptr %v62, i64 240
%v415 = load <16 x i8>, ptr %v414, align 1
%v416 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v417 = bitcast <4 x i32> %v416 to <16 x i8>
%v418 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v323, <16 x i8> %v413, <16 x i8> %v417)
%v419 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v418)
%v420 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v421 = bitcast <4 x i32> %v420 to <16 x i8>
%v422 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v327, <16 x i8> %v415, <16 x i8> %v421)
%v423 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v422)
%v424 = getelementptr i8, ptr %v64, i64 192
%v425 = load <16 x i8>, ptr %v424, align 1
%v426 = getelementptr i8, ptr %v64, i64 208
%v427 = load <16 x i8>, ptr %v426, align 1
%v428 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v429 = bitcast <4 x i32> %v428 to <16 x i8>
%v430 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v335, <16 x i8> %v425, <16 x i8> %v429)
%v431 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v430)
%v432 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v433 = bitcast <4 x i32> %v432 to <16 x i8>
%v434 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v339, <16 x i8> %v427, <16 x i8> %v433)
%v435 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v434)
%v436 = getelementptr i8, ptr %v64, i64 224
%v437 = load <16 x i8>, ptr %v436, align 1
%v438 = getelementptr i8, ptr %v64, i64 240
%v439 = load <16 x i8>, ptr %v438, align 1
%v440 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v441 = bitcast <4 x i32> %v440 to <16 x i8>
%v442 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v347, <16 x i8> %v437, <16 x i8> %v441)
%v443 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v442)
%v444 = shufflevector <4 x i32> %v67, <4 x i32> splat (i32 0), <4 x i32> <i32 3, i32 3, i32 3, i32 3>
%v445 = bitcast <4 x i32> %v444 to <16 x i8>
%v446 = call <4 x i32> @llvm.aarch64.neon.sdot(<4 x i32> %v351, <16 x i8> %v439, <16 x i8> %v445)
%v447 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v446)
%v448 = add i64 %v38, 16
%v449 = icmp slt i64 %v448, %p8
br i1 %v449, label %b36, label %b37
b37:
%v450 = mul i64 %p5, 0
%v451 = getelementptr i8, ptr %v34, i64 %v450
%v452 = getelementptr i8, ptr %v451, i64 16
%v453 = getelementptr i8, ptr %v451, i64 32
%v454 = getelementptr i8, ptr %v451, i64 48
%v455 = getelementptr i8, ptr %v451, i64 64
%v456 = getelementptr i8, ptr %v451, i64 80
%v457 = getelementptr i8, ptr %v451, i64 96
%v458 = getelementptr i8, ptr %v451, i64 112
%v459 = getelementptr i8, ptr %v451, i64 128
%v460 = getelementptr i8, ptr %v451, i64 144
%v461 = getelementptr i8, ptr %v451, i64 160
%v462 = getelementptr i8, ptr %v451, i64 176
%v463 = getelementptr i8, ptr %v451, i64 192
%v464 = getelementptr i8, ptr %v451, i64 208
%v465 = getelementptr i8, ptr %v451, i64 224
%v466 = getelementptr i8, ptr %v451, i64 240
br i1 %v35, label %b467, label %b468
b467:
%v469 = load <4 x i32>, ptr %v451, align 1
%v470 = add <4 x i32> %v469, %v359
store <4 x i32> %v470, ptr %v451, align 1
%v471 = load <4 x i32>, ptr %v452, align 1
%v472 = add <4 x i32> %v471, %v363
store <4 x i32> %v472, ptr %v452, align 1
%v473 = load <4 x i32>, ptr %v453, align 1
%v474 = add <4 x i32> %v473, %v371
store <4 x i32> %v474, ptr %v453, align 1
%v475 = load <4 x i32>, ptr %v454, align 1
%v476 = add <4 x i32> %v475, %v375
store <4 x i32> %v476, ptr %v454, align 1
%v477 = load <4 x i32>, ptr %v455, align 1
%v478 = add <4 x i32> %v477, %v383
store <4 x i32> %v478, ptr %v455, align 1
%v479 = load <4 x i32>, ptr %v456, align 1
%v480 = add <4 x i32> %v479, %v387
store <4 x i32> %v480, ptr %v456, align 1
%v481 = load <4 x i32>, ptr %v457, align 1
%v482 = add <4 x i32> %v481, %v395
store <4 x i32> %v482, ptr %v457, align 1
%v483 = load <4 x i32>, ptr %v458, align 1
%v484 = add <4 x i32> %v483, %v399
store <4 x i32> %v484, ptr %v458, align 1
%v485 = load <4 x i32>, ptr %v459, align 1
%v486 = add <4 x i32> %v485, %v407
store <4 x i32> %v486, ptr %v459, align 1
%v487 = load <4 x i32>, ptr %v460, align 1
%v488 = add <4 x i32> %v487, %v411
store <4 x i32> %v488, ptr %v460, align 1
%v489 = load <4 x i32>, ptr %v461, align 1
%v490 = add <4 x i32> %v489, %v419
store <4 x i32> %v490, ptr %v461, align 1
%v491 = load <4 x i32>, ptr %v462, align 1
%v492 = add <4 x i32> %v491, %v423
store <4 x i32> %v492, ptr %v462, align 1
%v493 = load <4 x i32>, ptr %v463, align 1
%v494 = add <4 x i32> %v493, %v431
store <4 x i32> %v494, ptr %v463, align 1
%v495 = load <4 x i32>, ptr %v464, align 1
%v496 = add <4 x i32> %v495, %v435
store <4 x i32> %v496, ptr %v464, align 1
%v497 = load <4 x i32>, ptr %v465, align 1
%v498 = add <4 x i32> %v497, %v443
store <4 x i32> %v498, ptr %v465, align 1
%v499 = load <4 x i32>, ptr %v466, align 1
%v500 = add <4 x i32> %v499, %v447
store <4 x i32> %v500, ptr %v466, align 1
br label %b468
b468:
%v501 = xor i1 %v35, -1
br i1 %v501, label %b502, label %b503
b502:
store <4 x i32> %v359, ptr %v451, align 1
store <4 x i32> %v363, ptr %v452, align 1
store <4 x i32> %v371, ptr %v453, align 1
store <4 x i32> %v375, ptr %v454, align 1
store <4 x i32> %v383, ptr %v455, align 1
store <4 x i32> %v387, ptr %v456, align 1
store <4 x i32> %v395, ptr %v457, align 1
store <4 x i32> %v399, ptr %v458, align 1
store <4 x i32> %v407, ptr %v459, align 1
store <4 x i32> %v411, ptr %v460, align 1
store <4 x i32> %v419, ptr %v461, align 1
store <4 x i32> %v423, ptr %v462, align 1
store <4 x i32> %v431, ptr %v463, align 1
store <4 x i32> %v435, ptr %v464, align 1
store <4 x i32> %v443, ptr %v465, align 1
store <4 x i32> %v447, ptr %v466, align 1
br label %b503
b503:
%v504 = add i64 %v28, 1
%v505 = icmp slt i64 %v504, %v24
br i1 %v505, label %b25, label %b26
b26:
%v506 = sub i64 %v22, %v24
%v507 = mul i64 %v24, %p1
%v508 = getelementptr i8, ptr %p0, i64 %v507
%v509 = add i64 %v5, 64
%v510 = icmp slt i64 %v509, %p7
br i1 %v510, label %b3, label %b4
b4:
ret void
}